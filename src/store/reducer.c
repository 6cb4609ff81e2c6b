/* Packing as a whole, and settling for callers: for fsync, and for want of room. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/reduction.h"

#define STOP_CHECK_TIME (50 * MILLISECOND)

/* Scratch */

static uint64_t work_bytes(uint64_t volume_bytes)
{
    return clamp_u64(round_down(volume_bytes / 64, MIB), 2 * MIB,
                     (uint64_t)BATCH_CHUNKS * CHUNK_BYTES);
}

uint64_t packing_scratch_bytes(uint64_t volume_bytes, struct store_features features)
{
    if (!features.compress && !features.dedup)
        return 0;
    return TABLES_BYTES + work_bytes(volume_bytes) +
           (features.compress ? (uint64_t)TRANSIT_CHUNKS * CHUNK_BYTES : 0);
}

/* Kernels */

/* Returns false if the volume is stopping. */
static bool await_kernel(struct store *store, enum device_kernel kernel)
{
    while (device_await_kernel(store->device, kernel, STOP_CHECK_TIME))
        if (keeper_stopping(store))
            return false;
    return true;
}

bool packing_ready(struct store *store)
{
    struct packing *packing = store->packing;
    if (packing && !packing->ready)
        packing->ready =
            await_kernel(store, KERNEL_FINGERPRINT) && await_kernel(store, KERNEL_COMPARE) &&
            (!packing->features.compress ||
             (await_kernel(store, KERNEL_LZ4_PACK) && await_kernel(store, KERNEL_LZ4_UNPACK)));
    return packing && packing->ready;
}

bool packing_settle(struct store *store, struct selection selection)
{
    bool any = false;
    for (selection.member = 0; selection.member < store->members; selection.member++)
        any = settle_batch(store, selection) || any;
    return any;
}

/* For callers */

static void settle_all(struct store *store, struct selection selection)
{
    for (bool more = true; more && settle_pending(store, selection);) {
        store_take_turn(store);
        more = packing_ready(store) && packing_settle(store, selection);
        store_end_turn(store);
    }
}

void store_settle(struct store *store, const struct store_file *file)
{
    if (!store->packing)
        return;
    uint32_t now = backlog_now();
    settle_all(store, (struct selection){STAGE_FRESH, now, .writer = backlog_writer(file)});
    settle_all(store, (struct selection){STAGE_FRESH, now, .writer = SEVERAL_WRITERS});
}

bool store_make_room(struct store *store, uint64_t *wins_seen, bool thorough)
{
    store_take_turn(store);
    uint32_t now = backlog_now();
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT && packing_ready(store); stage++)
        while ((thorough || store->wins == *wins_seen) &&
               packing_settle(store, (struct selection){stage, .until = now}))
            continue;
    if (thorough || store->wins == *wins_seen)
        compact(store, thorough ? EFFORT_ALL : EFFORT_ENOUGH);
    bool won = store->wins != *wins_seen;
    *wins_seen = store->wins;
    store_end_turn(store);
    return won;
}

int packing_create(struct store *store, struct store_features features, uint64_t volume_bytes,
                   uint64_t scratch)
{
    if (!features.compress && !features.dedup)
        return 0;
    struct packing *packing = store->packing = calloc(1, sizeof *packing);
    if (!packing)
        return -ENOMEM;
    packing->features = features;
    packing->tables = scratch;
    packing->work = packing->tables + TABLES_BYTES;
    packing->work_bytes = work_bytes(volume_bytes);
    packing->transit = packing->work + packing->work_bytes;
    pthread_mutex_init(&packing->transit_lock, NULL);
    packing->pages = calloc(store->page_limit, sizeof(struct detail *));
    packing->batch = batch_create(store->device);
    if (!packing->pages || !packing->batch ||
        (features.dedup && twins_init(packing, device_sizing(store->device).bytes / CHUNK_BYTES)))
        return -ENOMEM;
    return 0;
}

void packing_destroy(struct store *store)
{
    struct packing *packing = store->packing;
    if (!packing)
        return;
    for (size_t i = 0; packing->pages && i < store->page_limit; i++)
        budget_free(store->budget, packing->pages[i], PLACEMENT_PAGE * sizeof(struct detail));
    free(packing->pages);
    free(packing->buckets);
    batch_destroy(packing->batch);
    free(packing);
}
