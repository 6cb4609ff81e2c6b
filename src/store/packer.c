/* When chunks are settled and compacted: behind the writers, for fsync, and for want of room. */
#include <errno.h>
#include <stdlib.h>

#include "store/packing.h"
#include "util/clock.h"
#include "util/sync.h"

/* Milliseconds since the last write. */
#define COLD_AGE 250U
#define PRESSED_AGE 8U /* with under an eighth of the volume free */
#define HOT_AGE 10000U

#define NEVER UINT64_MAX
#define STOP_CHECK_TIME (50 * MILLISECOND)
#define LOG_PARTS 32 /* compaction runs unasked once one such part of the volume is stranded */

/* Scratch */

static uint64_t work_bytes(uint64_t volume_bytes)
{
    return clamp_u64(round_down(volume_bytes / 64, MIB), 2 * MIB,
                     (uint64_t)BATCH_CHUNKS * CHUNK_BYTES);
}

static uint64_t landing_bytes(uint64_t volume_bytes)
{
    return clamp_u64(round_down(volume_bytes / 128, MIB), 2 * MIB, 64 * MIB);
}

uint64_t store_scratch_bytes(uint64_t volume_bytes, struct store_features features)
{
    uint64_t bytes =
        features.compress || features.dedup ? TABLES_BYTES + work_bytes(volume_bytes) : 0;
    if (features.compress)
        bytes +=
            (uint64_t)TRANSIT_CHUNKS * CHUNK_BYTES + STORE_LANDINGS * landing_bytes(volume_bytes);
    return bytes;
}

static void share_scratch(struct packing *packing, const struct device *device)
{
    packing->work_bytes = work_bytes(device_capacity(device));
    packing->landing_bytes = landing_bytes(device_capacity(device));
    packing->tables = device_scratch(device) + DEVICE_SCRATCH_BYTES;
    packing->work = packing->tables + TABLES_BYTES;
    packing->transit = packing->work + packing->work_bytes;
    packing->landings = packing->transit + (uint64_t)TRANSIT_CHUNKS * CHUNK_BYTES;
}

uint64_t store_landing(const struct store *store, unsigned index, uint64_t *bytes)
{
    const struct packing *packing = store->packing;
    *bytes = packing && packing->features.compress ? packing->landing_bytes : 0;
    return *bytes ? packing->landings + index * *bytes : 0;
}

/* Kernels */

static bool stopping(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool stop = store->packing->stop;
    pthread_mutex_unlock(&store->lock);
    return stop;
}

static bool await_kernel(struct store *store, enum device_kernel kernel, size_t group_size)
{
    int status;
    while ((status = device_await_kernel(store->device, kernel, STOP_CHECK_TIME)) == -EAGAIN)
        if (stopping(store))
            return false;
    if (!status && device_group_limit(store->device, kernel) >= group_size)
        return true;
    log_error(
        "%s cannot run the kernels that compress and deduplicate: files stay as they are written",
        device_info(store->device)->name);
    return false;
}

/* Under the turn. No blob exists before this has returned true. */
static bool kernels_ready(struct store *store)
{
    struct packing *packing = store->packing;
    if (!packing || packing->ready || packing->broken)
        return packing && packing->ready;
    packing->ready =
        await_kernel(store, KERNEL_FINGERPRINT, FINGERPRINT_GROUP_SIZE) &&
        await_kernel(store, KERNEL_COMPARE, FINGERPRINT_GROUP_SIZE) &&
        (!packing->features.compress || (await_kernel(store, KERNEL_LZ4_PACK, LZ4_GROUP_SIZE) &&
                                         await_kernel(store, KERNEL_LZ4_UNPACK, LZ4_GROUP_SIZE)));
    packing->broken = !packing->ready;
    return packing->ready;
}

/* For callers */

static void take_turn(struct store *store)
{
    store->waiting++;
    pthread_mutex_lock(&store->turn);
    store->waiting--;
}

void store_settle(struct store *store, const struct store_file *file)
{
    if (!store->packing)
        return;
    struct selection selection = {STAGE_FRESH, backlog_now(), backlog_writer(file)};
    for (bool more = true; more && settle_pending(store, selection);) {
        take_turn(store);
        more = kernels_ready(store) && settle_batch(store, selection);
        pthread_mutex_unlock(&store->turn);
    }
}

bool store_make_room(struct store *store, uint64_t *wins_seen, bool thorough)
{
    take_turn(store);
    uint32_t now = backlog_now();
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT && kernels_ready(store); stage++)
        while ((thorough || store->wins == *wins_seen) &&
               settle_batch(store, (struct selection){stage, now, 0}))
            continue;
    if (thorough || store->wins == *wins_seen)
        compact(store, thorough ? EFFORT_ALL : EFFORT_ENOUGH);
    bool won = store->wins != *wins_seen;
    *wins_seen = store->wins;
    pthread_mutex_unlock(&store->turn);
    return won;
}

/* The thread. These are under store->lock. */

static uint32_t age_for(const struct store *store, enum stage stage)
{
    if (stage == STAGE_HOT)
        return HOT_AGE;
    return alloc_room(&store->alloc) < store->alloc.limit / 8 ? PRESSED_AGE : COLD_AGE;
}

static bool wants_compaction(const struct store *store)
{
    uint64_t part = max_u64(store->alloc.limit * CHUNK_BYTES / LOG_PARTS, MIB);
    return store->packing->freed_bytes >= part && alloc_stranded(&store->alloc) >= part;
}

/* A quarter later than the oldest chunk could be taken, so that it has company. */
static uint64_t next_due(const struct store *store)
{
    if (wants_compaction(store))
        return 0;
    uint64_t due = NEVER;
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++) {
        uint32_t oldest = store->packing->stages[stage].first;
        if (!oldest)
            continue;
        uint64_t now = clock_now() / MILLISECOND;
        uint32_t age = (uint32_t)now - detail_of(store, oldest)->written;
        due = min_u64(due, (now + sub_or_zero(age_for(store, stage) * 5 / 4, age)) * MILLISECOND);
    }
    return due;
}

void packer_poke(struct store *store)
{
    struct packing *packing = store->packing;
    if (packing->wake_at && next_due(store) < packing->wake_at) {
        packing->wake_at = 0;
        pthread_cond_signal(&packing->wake);
    }
}

struct chores {
    struct selection selections[STAGE_COUNT];
    bool compact;
};

/* Returns false when the store closes. With nothing to do it runs no timer. */
static bool await_chores(struct store *store, struct chores *chores)
{
    struct packing *packing = store->packing;
    pthread_mutex_lock(&store->lock);
    while (!packing->stop && (packing->wake_at = next_due(store)) > clock_now()) {
        if (packing->wake_at == NEVER)
            pthread_cond_wait(&packing->wake, &store->lock);
        else
            sync_cond_wait_until(&packing->wake, &store->lock, packing->wake_at);
    }
    packing->wake_at = 0;
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
        chores->selections[stage] =
            (struct selection){stage, backlog_now() - age_for(store, stage), 0};
    chores->compact = wants_compaction(store);
    packing->freed_bytes = chores->compact ? 0 : packing->freed_bytes;
    bool stop = packing->stop;
    pthread_mutex_unlock(&store->lock);
    return !stop;
}

static void *run_packer(void *argument)
{
    struct store *store = argument;
    pthread_mutex_lock(&store->turn);
    bool ready = kernels_ready(store);
    pthread_mutex_unlock(&store->turn);
    for (struct chores chores; ready && await_chores(store, &chores);) {
        if (store->waiting)
            clock_sleep(MILLISECOND);
        pthread_mutex_lock(&store->turn);
        for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT; stage++)
            settle_batch(store, chores.selections[stage]);
        if (chores.compact)
            compact(store, EFFORT_CHEAP);
        pthread_mutex_unlock(&store->turn);
    }
    return NULL;
}

int packing_create(struct store *store, struct store_features features)
{
    if (!features.compress && !features.dedup)
        return 0;
    struct packing *packing = store->packing = calloc(1, sizeof *packing);
    if (!packing)
        return -ENOMEM;
    packing->features = features;
    share_scratch(packing, store->device);
    pthread_mutex_init(&packing->transit_lock, NULL);
    sync_cond_init(&packing->wake);
    packing->pages = calloc(store->page_limit, sizeof(struct detail *));
    packing->batch = batch_create(store->device);
    if (!packing->pages || !packing->batch ||
        (features.dedup && twins_init(packing, store->alloc.chunk_count)))
        return -ENOMEM;
    packing->started = !pthread_create(&packing->thread, NULL, run_packer, store);
    return packing->started ? 0 : -ENOMEM;
}

void packing_destroy(struct store *store)
{
    struct packing *packing = store->packing;
    if (!packing)
        return;
    pthread_mutex_lock(&store->lock);
    packing->stop = true;
    pthread_cond_signal(&packing->wake);
    pthread_mutex_unlock(&store->lock);
    if (packing->started)
        pthread_join(packing->thread, NULL);
    for (size_t i = 0; packing->pages && i < store->page_limit; i++)
        budget_free(store->budget, packing->pages[i], PLACEMENT_PAGE * sizeof(struct detail));
    free(packing->pages);
    free(packing->buckets);
    batch_destroy(packing->batch);
    free(packing);
}
