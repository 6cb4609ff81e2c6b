/*
 * Chooses the chunks that leave the card. There is no list in order of use, which every read would
 * have to lock. Instead a sample of the placements gives a threshold, and a scan collects those
 * below it. So that this is rare, a batch goes at a time.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/residency/internal.h"

#define SAMPLES 4096
#define BATCH_PARTS 32 /* a batch is this part of the limit, up to MOST_BATCH_BYTES */
#define MOST_BATCH_BYTES (128 * MIB)
#define STEP_CHUNKS 16384 /* the most to forget for each hold of the exclusive locks */
#define STUCK_TIME (100 * MILLISECOND)

/* From here to choose(), the caller holds store->lock. */

/* About the memory that evicting the placement frees, or 0 if it may not be evicted. */
static uint32_t weight_of(const struct store *store, const struct eviction *eviction,
                          uint32_t handle)
{
    const struct placement *placement = placement_of(store, handle);
    if (placement->kind == PLACEMENT_UNUSED ||
        (!eviction->mapped && exports_have_holders(store, placement)))
        return 0;
    if (!store->residency.settings.backed)
        return store_is_resident(placement->kind) ? placement->capacity : 0;
    const struct store_cache *cache = cache_slot_of(store, handle)->cache;
    if (!cache || (cache->kept && !eviction->shrinks))
        return 0;
    return (uint32_t)max_u64(placement->capacity, ALLOC_SMALLEST);
}

struct sample {
    uint64_t use; /* first, for compare_u64() */
    uint64_t bytes;
};

/* Returns a use up to which there are about `bytes` to evict. */
static uint64_t find_threshold(const struct store *store, const struct eviction *eviction,
                               uint64_t bytes)
{
    struct sample samples[SAMPLES];
    size_t count = 0;
    uint32_t stride = store->handle_count / SAMPLES + 1;
    for (uint64_t handle = 1; handle < store->handle_count; handle += stride) {
        struct sample sample = {*use_of(store, (uint32_t)handle),
                                (uint64_t)stride * weight_of(store, eviction, (uint32_t)handle)};
        if (sample.bytes && sample.use < eviction->below)
            samples[count++] = sample;
    }
    qsort(samples, count, sizeof *samples, compare_u64);
    for (size_t i = 0; i < count; bytes -= samples[i++].bytes)
        if (samples[i].bytes >= bytes)
            return samples[i].use;
    return UINT64_MAX;
}

/* An export can be freed only as a whole, so if one of its chunks goes, all do. */
static void add_exports(const struct store *store, const bool *chosen, struct buf *victims)
{
    for (uint32_t handle = 1; handle < store->handle_count; handle++) {
        const struct placement *placement = placement_of(store, handle);
        if (placement->kind == STORE_EXPORTED && chosen[device_export_number(placement->address)])
            BUF_PUSH(victims, handle);
    }
}

/* Adds the handles of about `bytes` to `victims`, and returns their weight. */
static uint64_t choose(struct store *store, const struct eviction *eviction, uint64_t bytes,
                       struct buf *victims)
{
    bool exports[DEVICE_EXPORTS] = {0}, any_export = false;
    uint64_t found = 0;
    pthread_mutex_lock(&store->lock);
    uint64_t threshold = min_u64(find_threshold(store, eviction, bytes), eviction->below - 1);
    for (uint32_t handle = 1; found < bytes && handle < store->handle_count; handle++) {
        if (atomic_load_explicit(use_of(store, handle), memory_order_relaxed) > threshold)
            continue;
        const struct placement *placement = placement_of(store, handle);
        uint32_t weight = weight_of(store, eviction, handle);
        if (!weight || (!store->residency.settings.backed &&
                        placement_poisoned(store, handle, placement->capacity)))
            continue;
        found += weight;
        if (placement->kind == STORE_EXPORTED)
            any_export = exports[device_export_number(placement->address)] = true;
        else
            BUF_PUSH(victims, handle);
    }
    if (any_export)
        add_exports(store, exports, victims);
    pthread_mutex_unlock(&store->lock);
    return found;
}

static void forget(struct store *store, const uint32_t *handles, size_t count)
{
    for (size_t i = 0; i < count;) {
        store_lock_moves(store);
        for (size_t end = min_u64(count, i + STEP_CHUNKS); i < end; i++) {
            struct cache_slot slot = *cache_slot_of(store, handles[i]);
            if (slot.cache)
                cache_set_slot(store, slot.cache, slot.index, (struct slot){0});
        }
        store_unlock_moves(store);
    }
}

/* Evicts about `bytes`, and adds their weight to `*evicted`. */
static int evict_some(struct store *store, struct eviction eviction, uint64_t bytes,
                      uint64_t *evicted)
{
    struct buf victims = {0};
    *evicted += eviction.below ? choose(store, &eviction, bytes, &victims) : 0;
    uint32_t *handles = BUF_ITEMS(&victims, uint32_t);
    int status = victims.failed ? -ENOMEM : 0;
    if (store->residency.settings.backed)
        forget(store, handles, BUF_COUNT(&victims, uint32_t));
    else if (!status)
        status = spill_out(store, handles, BUF_COUNT(&victims, uint32_t));
    buf_free(&victims);
    pthread_mutex_lock(&store->lock);
    bool tidies = exports_tidy_due(store);
    pthread_mutex_unlock(&store->lock);
    if (tidies)
        exports_tidy(store, false);
    return status == -ENOSPC ? -EDQUOT : status;
}

/* Hot chunks go only to make up half of a batch, so that a long pass costs few of them. */
static int evict_batch(struct store *store, struct eviction eviction, uint64_t needed,
                       uint64_t *evicted)
{
    uint64_t batch =
        eviction.shrinks ? 0 : min_u64(residency_card_bytes(store) / BATCH_PARTS, MOST_BATCH_BYTES);
    struct eviction cold = {.below = min_u64(eviction.below, USE_HOT), .mapped = eviction.mapped};
    struct eviction unkept = {.below = eviction.below, .mapped = eviction.mapped};
    uint64_t least = max_u64(needed, batch / 2);
    int status = evict_some(store, cold, max_u64(needed, batch), evicted);
    if (!status && *evicted < least && eviction.below > USE_HOT)
        status = evict_some(store, unkept, least - *evicted, evicted);
    if (!status && *evicted < needed && eviction.shrinks && store->residency.settings.backed)
        status = evict_some(store, eviction, needed - *evicted, evicted);
    return status;
}

/* How many bytes are missing, and how many of those compaction might find. */
static uint64_t shortfall(struct store *store, uint64_t bytes, uint64_t *stranded)
{
    pthread_mutex_lock(&store->lock);
    uint64_t missing =
        sub_or_zero(store->limit.taken * CHUNK_BYTES + bytes, residency_card_bytes(store));
    *stranded = store_stranded_bytes(store);
    pthread_mutex_unlock(&store->lock);
    return missing;
}

/* Settled chunks take less room, on the card and on the disk. */
static void settle_first(struct store *store, uint64_t bytes)
{
    uint64_t stranded;
    uint32_t now = backlog_now();
    for (enum stage stage = STAGE_FRESH; stage < STAGE_COUNT && reduction_ready(store); stage++)
        while (shortfall(store, bytes, &stranded) &&
               reduction_settle(store, (struct selection){stage, .until = now}))
            continue;
}

int evict(struct store *store, struct eviction eviction)
{
    uint64_t stranded, missing, compacted_at = 0;
    if (!(eviction.shrinks && store->residency.settings.backed) &&
        shortfall(store, eviction.bytes, &stranded))
        settle_first(store, eviction.bytes);
    while ((missing = shortfall(store, eviction.bytes, &stranded))) {
        /* Each size of cell and the log of blobs may rightly have one page that is partly used. */
        if (stranded >
            compacted_at + max_u64(missing / 2, (ALLOC_CLASSES + 1) * (uint64_t)CHUNK_BYTES)) {
            compact(store, EFFORT_ALL);
            shortfall(store, eviction.bytes, &compacted_at);
            continue;
        }
        uint64_t evicted = 0;
        int status = evict_batch(store, eviction, missing, &evicted);
        if (status || !evicted)
            return status ? status : -ENOSPC;
        store->reclaims++;
    }
    return 0;
}

uint64_t evict_spill_bytes(struct store *store, struct eviction eviction, uint64_t *card_bytes)
{
    uint64_t bytes = *card_bytes = 0;
    pthread_mutex_lock(&store->lock);
    for (uint32_t handle = 1; handle < store->handle_count; handle++) {
        uint32_t weight = weight_of(store, &eviction, handle);
        *card_bytes += weight;
        bytes += weight ? spill_block_bytes(weight) : 0;
    }
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

void evict_damaged(struct store *store)
{
    store_lock_moves(store);
    for (uint32_t handle = 1; handle < store->handle_count; handle++) {
        struct cache_slot slot = *cache_slot_of(store, handle);
        if (slot.cache && placement_poisoned(store, placement_resolve(store, handle),
                                             map_get(&slot.cache->chunks.map, slot.index).stored))
            cache_set_slot(store, slot.cache, slot.index, (struct slot){0});
    }
    store_unlock_moves(store);
}

void store_expect(struct store *store, uint64_t bytes)
{
    struct residency *residency = &store->residency;
    if (!residency->limited || !bytes || residency_room(store) >= bytes ||
        clock_now() < residency->stuck_until)
        return;
    store_lock_reclaim(store);
    bytes = min_u64(bytes, residency_card_bytes(store) / 4);
    if (!bytes || evict(store, (struct eviction){bytes, .below = UINT64_MAX}))
        residency->stuck_until = clock_now() + STUCK_TIME;
    store_unlock_reclaim(store);
}
