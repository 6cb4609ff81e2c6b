/*
 * The maintenance thread, which settles chunks in the background, compacts, frees exports, brings
 * spilled chunks in, and gives memory back.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/sync.h"
#include "store/residency/internal.h"

/* How long after its last write a chunk is settled, in milliseconds. */
#define COLD_AGE 250U
#define LOW_SPACE_AGE 8U /* with under an eighth of the volume free */
#define HOT_AGE 10000U

#define NEVER UINT64_MAX
#define STRANDED_PARTS 32 /* compaction starts once 1/STRANDED_PARTS of the volume is stranded */

/*
 * How long arenas must be surplus before they are given back, so that replacing a file does not
 * free and reallocate its memory.
 */
#define SURPLUS_TIME SECOND

/* Scheduling. From here to maintenance_poke(), the caller holds store->lock. */

static uint32_t age_for(const struct store *store, enum stage stage)
{
    if (stage == STAGE_HOT)
        return HOT_AGE;
    return store->limit.taken > store->limit.most / 8 * 7 ? LOW_SPACE_AGE : COLD_AGE;
}

/*
 * A fixed volume without data reduction gains nothing by compaction until a writer needs the room.
 */
static bool wants_compaction(const struct store *store)
{
    if (!store->reduction && !store->arena_bytes)
        return false;
    uint64_t chunks = store->arena_bytes ? store->limit.taken : store->limit.most;
    uint64_t part = max_u64(chunks * CHUNK_BYTES / STRANDED_PARTS, MIB);
    return store->maintenance.freed_bytes >= part && store_stranded_bytes(store) >= part;
}

/*
 * When to settle a stage: after 5/4 of the age at which its oldest chunk qualifies, so that later
 * chunks can join the batch.
 */
static uint64_t settling_due(const struct store *store, unsigned card, enum stage stage)
{
    uint32_t oldest = store->reduction->lists[card].stages[stage].first;
    if (!oldest)
        return NEVER;
    uint64_t now = clock_now() / MILLISECOND;
    uint32_t age = (uint32_t)now - detail_of(store, oldest)->written;
    return (now + sub_or_zero(age_for(store, stage) * 5 / 4, age)) * MILLISECOND;
}

static uint64_t shrinking_due(struct store *store)
{
    struct maintenance *maintenance = &store->maintenance;
    if (!arenas_surplus(store))
        maintenance->surplus_since = 0;
    else if (!maintenance->surplus_since)
        maintenance->surplus_since = clock_now();
    return maintenance->surplus_since ? maintenance->surplus_since + SURPLUS_TIME : NEVER;
}

static uint64_t next_due(struct store *store)
{
    uint64_t due = wants_compaction(store) ? 0 : shrinking_due(store);
    if (store->exports.tidy_at)
        due = min_u64(due, store->exports.tidy_at);
    if (store->residency.adjust_at)
        due = min_u64(due, store->residency.adjust_at);
    for (unsigned card = 0; store->reduction && card < store->cards; card++)
        for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
            due = min_u64(due, settling_due(store, card, stage));
    return due;
}

void maintenance_poke(struct store *store)
{
    struct maintenance *maintenance = &store->maintenance;
    if (maintenance->wake_at && next_due(store) < maintenance->wake_at) {
        maintenance->wake_at = 0;
        pthread_cond_signal(&maintenance->wake);
    }
}

struct due_work {
    struct selection selections[STAGE_COUNT];
    bool tidy, adjust, compact, shrink;
};

/*
 * Waits until some work is due, with no timer if none is pending. Returns false when the store
 * closes.
 */
static bool await_work(struct store *store, struct due_work *work)
{
    struct maintenance *maintenance = &store->maintenance;
    pthread_mutex_lock(&store->lock);
    while (!maintenance->stop && (maintenance->wake_at = next_due(store)) > clock_now()) {
        if (maintenance->wake_at == NEVER)
            pthread_cond_wait(&maintenance->wake, &store->lock);
        else
            sync_cond_wait_until(&maintenance->wake, &store->lock, maintenance->wake_at);
    }
    maintenance->wake_at = 0;
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
        work->selections[stage] =
            (struct selection){stage, .until = backlog_now() - age_for(store, stage)};
    work->tidy = exports_tidy_due(store);
    work->adjust = store->residency.adjust_at && store->residency.adjust_at <= clock_now();
    work->compact = wants_compaction(store);
    work->shrink = shrinking_due(store) <= clock_now();
    maintenance->freed_bytes = work->compact ? 0 : maintenance->freed_bytes;
    bool stop = maintenance->stop;
    pthread_mutex_unlock(&store->lock);
    return !stop;
}

static void do_work(struct store *store, const struct due_work *work)
{
    if (work->tidy)
        store->reclaims += exports_tidy(store, false);
    if (work->adjust)
        residency_adjust(store);
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT && reduction_ready(store); stage++)
        reduction_settle(store, work->selections[stage]);
    if (work->compact)
        compact(store, EFFORT_CHEAP);
    if (work->shrink && !arenas_shrink(store)) {
        pthread_mutex_lock(&store->lock);
        store->maintenance.surplus_since = 0;
        pthread_mutex_unlock(&store->lock);
    }
}

static void *run_maintenance(void *argument)
{
    struct store *store = argument;
    pthread_mutex_lock(&store->turn);
    reduction_ready(store);
    pthread_mutex_unlock(&store->turn);
    for (struct due_work work; await_work(store, &work);) {
        if (store->waiting)
            clock_sleep(MILLISECOND);
        pthread_mutex_lock(&store->turn);
        do_work(store, &work);
        pthread_mutex_unlock(&store->turn);
    }
    return NULL;
}

int maintenance_start(struct store *store)
{
    struct maintenance *maintenance = &store->maintenance;
    sync_cond_init(&maintenance->wake);
    maintenance->started = !pthread_create(&maintenance->thread, NULL, run_maintenance, store);
    return maintenance->started ? 0 : -ENOMEM;
}

bool maintenance_stopping(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool stop = store->maintenance.stop;
    pthread_mutex_unlock(&store->lock);
    return stop;
}

void maintenance_stop(struct store *store)
{
    struct maintenance *maintenance = &store->maintenance;
    if (!maintenance->started)
        return;
    pthread_mutex_lock(&store->lock);
    maintenance->stop = true;
    pthread_cond_signal(&maintenance->wake);
    pthread_mutex_unlock(&store->lock);
    pthread_join(maintenance->thread, NULL);
}
