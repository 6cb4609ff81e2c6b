/* The thread that settles behind the writers, compacts, and gives memory back. */
#include <errno.h>

#include "base/clock.h"
#include "base/sync.h"
#include "store/reduction.h"

/* Milliseconds since the last write. */
#define COLD_AGE 250U
#define PRESSED_AGE 8U /* with under an eighth of the volume free */
#define HOT_AGE 10000U

#define NEVER UINT64_MAX
#define STRANDED_PARTS 32   /* it compacts once one such part of the volume is stranded */
#define SURPLUS_TIME SECOND /* so that a file which is replaced keeps its memory */

/* These are under store->lock. */

static uint32_t age_for(const struct store *store, enum stage stage)
{
    if (stage == STAGE_HOT)
        return HOT_AGE;
    return store->limit.taken > store->limit.most / 8 * 7 ? PRESSED_AGE : COLD_AGE;
}

/* A plain volume gains nothing by it until a writer needs the room. */
static bool wants_compaction(const struct store *store)
{
    if (!store->packing && !store->arena_bytes)
        return false;
    uint64_t chunks = store->arena_bytes ? store->limit.taken : store->limit.most;
    uint64_t part = max_u64(chunks * CHUNK_BYTES / STRANDED_PARTS, MIB);
    return store->keeper.freed_bytes >= part && store_stranded_bytes(store) >= part;
}

/* A quarter later than the oldest chunk could be taken, so that it has company. */
static uint64_t settling_due(const struct store *store, unsigned member, enum stage stage)
{
    uint32_t oldest = store->packing->lists[member].stages[stage].first;
    if (!oldest)
        return NEVER;
    uint64_t now = clock_now() / MILLISECOND;
    uint32_t age = (uint32_t)now - detail_of(store, oldest)->written;
    return (now + sub_or_zero(age_for(store, stage) * 5 / 4, age)) * MILLISECOND;
}

static uint64_t shrinking_due(struct store *store)
{
    struct keeper *keeper = &store->keeper;
    if (!arenas_surplus(store))
        keeper->surplus_since = 0;
    else if (!keeper->surplus_since)
        keeper->surplus_since = clock_now();
    return keeper->surplus_since ? keeper->surplus_since + SURPLUS_TIME : NEVER;
}

static uint64_t next_due(struct store *store)
{
    uint64_t due = wants_compaction(store) ? 0 : shrinking_due(store);
    for (unsigned member = 0; store->packing && member < store->members; member++)
        for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
            due = min_u64(due, settling_due(store, member, stage));
    return due;
}

void keeper_poke(struct store *store)
{
    struct keeper *keeper = &store->keeper;
    if (keeper->wake_at && next_due(store) < keeper->wake_at) {
        keeper->wake_at = 0;
        pthread_cond_signal(&keeper->wake);
    }
}

struct chores {
    struct selection selections[STAGE_COUNT];
    bool compact, shrink;
};

/* Returns false when the store closes. With nothing to do it runs no timer. */
static bool await_chores(struct store *store, struct chores *chores)
{
    struct keeper *keeper = &store->keeper;
    pthread_mutex_lock(&store->lock);
    while (!keeper->stop && (keeper->wake_at = next_due(store)) > clock_now()) {
        if (keeper->wake_at == NEVER)
            pthread_cond_wait(&keeper->wake, &store->lock);
        else
            sync_cond_wait_until(&keeper->wake, &store->lock, keeper->wake_at);
    }
    keeper->wake_at = 0;
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
        chores->selections[stage] =
            (struct selection){stage, .until = backlog_now() - age_for(store, stage)};
    chores->compact = wants_compaction(store);
    chores->shrink = shrinking_due(store) <= clock_now();
    keeper->freed_bytes = chores->compact ? 0 : keeper->freed_bytes;
    bool stop = keeper->stop;
    pthread_mutex_unlock(&store->lock);
    return !stop;
}

static void do_chores(struct store *store, const struct chores *chores)
{
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT && packing_ready(store); stage++)
        packing_settle(store, chores->selections[stage]);
    if (chores->compact)
        compact(store, EFFORT_CHEAP);
    if (chores->shrink && !arenas_shrink(store)) {
        pthread_mutex_lock(&store->lock);
        store->keeper.surplus_since = 0;
        pthread_mutex_unlock(&store->lock);
    }
}

static void *run_keeper(void *argument)
{
    struct store *store = argument;
    pthread_mutex_lock(&store->turn);
    packing_ready(store);
    pthread_mutex_unlock(&store->turn);
    for (struct chores chores; await_chores(store, &chores);) {
        if (store->waiting)
            clock_sleep(MILLISECOND);
        pthread_mutex_lock(&store->turn);
        do_chores(store, &chores);
        pthread_mutex_unlock(&store->turn);
    }
    return NULL;
}

int keeper_start(struct store *store)
{
    struct keeper *keeper = &store->keeper;
    sync_cond_init(&keeper->wake);
    keeper->started = !pthread_create(&keeper->thread, NULL, run_keeper, store);
    return keeper->started ? 0 : -ENOMEM;
}

bool keeper_stopping(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool stop = store->keeper.stop;
    pthread_mutex_unlock(&store->lock);
    return stop;
}

void keeper_stop(struct store *store)
{
    struct keeper *keeper = &store->keeper;
    if (!keeper->started)
        return;
    pthread_mutex_lock(&store->lock);
    keeper->stop = true;
    pthread_cond_signal(&keeper->wake);
    pthread_mutex_unlock(&store->lock);
    pthread_join(keeper->thread, NULL);
}
