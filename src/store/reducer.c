/* Sets up data reduction, and settles on behalf of callers: for fsync, and when they need room. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "kernels/builtin.h"
#include "store/reduction.h"

#define STOP_CHECK_TIME (50 * MILLISECOND)

/* Scratch */

static uint64_t work_bytes(uint64_t volume_bytes)
{
    return clamp_u64(round_down(volume_bytes / 64, MIB), 2 * MIB,
                     (uint64_t)BATCH_CHUNKS * CHUNK_BYTES);
}

uint64_t reduction_scratch_bytes(uint64_t volume_bytes, struct store_features features)
{
    if (!features.compress && !features.dedup)
        return 0;
    return TABLES_BYTES + work_bytes(volume_bytes) +
           (features.compress ? (uint64_t)DECOMPRESS_CACHE_CHUNKS * CHUNK_BYTES : 0);
}

/* Kernels */

/* Returns false if the volume is stopping. */
static bool await_kernel(struct store *store, const struct kernel *kernel)
{
    while (device_await_kernel(store->device, kernel, STOP_CHECK_TIME))
        if (maintenance_stopping(store))
            return false;
    return true;
}

bool reduction_ready(struct store *store)
{
    struct reduction *reduction = store->reduction;
    if (reduction && !reduction->ready)
        reduction->ready =
            await_kernel(store, &kernel_fingerprint) && await_kernel(store, &kernel_compare) &&
            (!reduction->features.compress || (await_kernel(store, &kernel_lz4_compress) &&
                                               await_kernel(store, &kernel_lz4_decompress)));
    return reduction && reduction->ready;
}

bool reduction_settle(struct store *store, struct selection selection)
{
    bool any = false;
    for (selection.card = 0; selection.card < store->cards; selection.card++)
        any = settle_batch(store, selection) || any;
    return any;
}

/* For callers */

static void settle_all(struct store *store, struct selection selection)
{
    for (bool more = true; more && settle_pending(store, selection);) {
        store_lock_reclaim(store);
        more = reduction_ready(store) && reduction_settle(store, selection);
        store_unlock_reclaim(store);
    }
}

void store_settle(struct store *store, const struct store_file *file)
{
    if (!store->reduction)
        return;
    uint32_t now = backlog_now();
    settle_all(store, (struct selection){STAGE_FRESH, now, .writer = backlog_writer(file)});
    settle_all(store, (struct selection){STAGE_FRESH, now, .writer = SEVERAL_WRITERS});
}

bool store_make_room(struct store *store, uint64_t *reclaims_seen, bool thorough)
{
    store_lock_reclaim(store);
    store->reclaims += exports_tidy(store, thorough);
    uint32_t now = backlog_now();
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT && reduction_ready(store); stage++)
        while ((thorough || store->reclaims == *reclaims_seen) &&
               reduction_settle(store, (struct selection){stage, .until = now}))
            continue;
    if (thorough || store->reclaims == *reclaims_seen)
        compact(store, thorough ? EFFORT_ALL : EFFORT_ENOUGH);
    if (store->reclaims == *reclaims_seen)
        store->reclaims += exports_tidy(store, true);
    bool reclaimed = store->reclaims != *reclaims_seen;
    *reclaims_seen = store->reclaims;
    store_unlock_reclaim(store);
    return reclaimed;
}

int reduction_create(struct store *store, struct store_features features, uint64_t volume_bytes,
                     uint64_t scratch)
{
    if (!features.compress && !features.dedup)
        return 0;
    struct reduction *reduction = store->reduction = calloc(1, sizeof *reduction);
    if (!reduction)
        return -ENOMEM;
    reduction->features = features;
    reduction->tables = scratch;
    reduction->work = reduction->tables + TABLES_BYTES;
    reduction->work_bytes = work_bytes(volume_bytes);
    reduction->decompress_cache = reduction->work + reduction->work_bytes;
    pthread_mutex_init(&reduction->decompress_cache_lock, NULL);
    reduction->pages = calloc(store->page_limit, sizeof(struct detail *));
    reduction->batch = batch_create(store->device);
    if (!reduction->pages || !reduction->batch ||
        (features.dedup &&
         duplicates_init(reduction, device_sizing(store->device).bytes / CHUNK_BYTES)))
        return -ENOMEM;
    return 0;
}

void reduction_destroy(struct store *store)
{
    struct reduction *reduction = store->reduction;
    if (!reduction)
        return;
    for (size_t i = 0; reduction->pages && i < store->page_limit; i++)
        budget_free(store->budget, reduction->pages[i], PLACEMENT_PAGE * sizeof(struct detail));
    free(reduction->pages);
    free(reduction->buckets);
    batch_destroy(reduction->batch);
    free(reduction);
}
