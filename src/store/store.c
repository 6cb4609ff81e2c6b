/* The store as a whole. */
#include <stdlib.h>

#include "base/sync.h"
#include "store/residency/internal.h"

#define PAGE_BYTES (PLACEMENT_PAGE * sizeof(struct placement))

/*
 * The volume size that scratch is sized for. It is capped for an elastic volume, which should hold
 * little memory while it is empty.
 */
static uint64_t nominal_bytes(struct device_sizing sizing)
{
    return sizing.elastic ? min_u64(sizing.bytes, 4 * GIB) : sizing.bytes;
}

static uint64_t bounce_bytes(const struct device *device, struct device_sizing sizing,
                             struct store_features features)
{
    bool often = features.compress || device_card_count(device) > 1;
    return clamp_u64(round_down(nominal_bytes(sizing) / 128, MIB), 2 * MIB,
                     often ? 64 * MIB : 8 * MIB);
}

uint64_t store_scratch_bytes(const struct device *device, struct device_sizing sizing,
                             struct store_features features)
{
    return STORE_BOUNCE_BUFFERS * bounce_bytes(device, sizing, features) +
           reduction_scratch_bytes(nominal_bytes(sizing), features);
}

uint64_t store_bounce_buffer(const struct store *store, unsigned index, uint64_t *bytes)
{
    *bytes = store->bounce_bytes;
    return store->bounce_buffers + index * *bytes;
}

static bool start(struct store *store, struct store_features features)
{
    struct device *device = store->device;
    for (unsigned i = 0; i < store->cards; i++)
        if (alloc_init(&store->allocs[i], i, device_span(device, i), &store->limit, store->budget))
            return false;
    arenas_init(store);
    stripes_init(store);
    struct device_sizing sizing = device_sizing(device);
    store->bounce_buffers = device_scratch(device) + DEVICE_SCRATCH_BYTES;
    store->bounce_bytes = bounce_bytes(device, sizing, features);
    return !reduction_create(store, features, nominal_bytes(sizing),
                             store->bounce_buffers + STORE_BOUNCE_BUFFERS * store->bounce_bytes) &&
           !maintenance_start(store);
}

struct store *store_create(struct device *device, struct budget *budget,
                           struct store_features features)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->device = device;
    store->cards = device_card_count(device);
    store->budget = budget;
    store->handle_count = 1;
    store->page_limit = min_u64(budget->limit / PAGE_BYTES + 1, UINT32_MAX / PLACEMENT_PAGE);
    store->pages = calloc(store->page_limit, sizeof(struct placement *));
    store->streams = streams_create(device);
    pthread_mutex_init(&store->growing, NULL);
    pthread_mutex_init(&store->turn, NULL);
    sync_rwlock_init(&store->moves);
    sync_rwlock_init(&store->layout);
    sync_mutex_init_brief(&store->lock);
    residency_init(store);
    if (store->pages && store->streams && start(store, features))
        return store;
    store_destroy(store);
    return NULL;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    maintenance_stop(store);
    keep_free_stop(store);
    exports_destroy(store);
    reduction_destroy(store);
    device_drain(store->device);
    streams_destroy(store->streams);
    residency_destroy(store);
    for (size_t i = 0; store->pages && i < store->page_limit; i++)
        budget_free(store->budget, store->pages[i], PAGE_BYTES);
    free(store->pages);
    for (unsigned i = 0; i < store->cards; i++)
        alloc_destroy(&store->allocs[i]);
    free(store);
}

struct device *store_device(const struct store *store)
{
    return store->device;
}

uint64_t store_used_bytes(const struct store *store)
{
    uint64_t bytes = store->exports.usage.bytes;
    for (unsigned i = 0; i < store->cards; i++)
        bytes += store->allocs[i].used_bytes;
    return bytes;
}

uint64_t store_allowed_bytes(const struct store *store)
{
    const struct residency *residency = &store->residency;
    uint64_t allowed =
        sub_or_zero(store->total_bytes + store->excess_bytes, residency->spill.bytes);
    /* Under a limit, only the spare memory serves for going over the size. */
    uint64_t spare = residency->limit
                         ? min_u64(store->excess_bytes, device_sizing(store->device).spare_bytes)
                         : 0;
    if (residency->limit < store->total_bytes)
        allowed = min_u64(allowed, residency->limit + spare);
    return sub_or_zero(allowed, store->exports.promised_bytes + balance_missing_bytes(store));
}

void store_update_limit(struct store *store)
{
    store->limit.most = max_u64(store_allowed_bytes(store) / CHUNK_BYTES, store->limit.taken);
}

void store_allow_excess(struct store *store, uint64_t bytes)
{
    pthread_mutex_lock(&store->lock);
    store->excess_bytes = min_u64(bytes, UINT64_MAX - store->total_bytes);
    store_update_limit(store);
    maintenance_poke(store);
    pthread_mutex_unlock(&store->lock);
}

uint64_t store_stranded_bytes(const struct store *store)
{
    return store->limit.taken * CHUNK_BYTES - store_used_bytes(store);
}

struct store_usage store_usage(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct store_usage usage = {.total_bytes = store->total_bytes,
                                .used_bytes = store_used_bytes(store),
                                .stranded_bytes = store_stranded_bytes(store),
                                .exports = store->exports.usage};
    const struct residency *residency = &store->residency;
    usage.residency = (struct store_residency_usage){residency_card_bytes(store),
                                                     usage.used_bytes,
                                                     residency->spill.bytes,
                                                     residency->cached_bytes,
                                                     residency->kept_bytes,
                                                     residency->hits,
                                                     residency->misses};
    usage.used_bytes += residency->spill.bytes;
    /* Memory that the volume has yet to get back is not free, unless the disk stands in for it. */
    if (!residency->limited && !residency->settings.spills)
        usage.used_bytes +=
            min_u64(balance_missing_bytes(store), sub_or_zero(usage.total_bytes, usage.used_bytes));
    for (unsigned i = 0; i < store->cards; i++)
        usage.card_used_bytes[i] = store->allocs[i].used_bytes + store->exports.card_bytes[i];
    if (store->reduction) {
        usage.features = store->reduction->features;
        usage.savings = store->reduction->savings;
        usage.unsettled_bytes = store->reduction->unsettled_bytes;
    }
    pthread_mutex_unlock(&store->lock);
    return usage;
}

void store_lock_reclaim(struct store *store)
{
    store->waiting++;
    pthread_mutex_lock(&store->turn);
    store->waiting--;
}

void store_unlock_reclaim(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    maintenance_poke(store);
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_unlock(&store->turn);
}

void store_forbid_moves(struct store *store)
{
    pthread_rwlock_rdlock(&store->moves);
}

void store_allow_moves(struct store *store)
{
    pthread_rwlock_unlock(&store->moves);
}

void store_lock_moves(struct store *store)
{
    pthread_rwlock_wrlock(&store->moves);
    pthread_rwlock_wrlock(&store->layout);
}

void store_unlock_moves(struct store *store)
{
    pthread_rwlock_unlock(&store->layout);
    pthread_rwlock_unlock(&store->moves);
}
