/* The store as a whole. */
#include <errno.h>
#include <stdlib.h>

#include "store/packing.h"
#include "util/sync.h"

#define PAGE_BYTES (PLACEMENT_PAGE * sizeof(struct placement))

struct store *store_create(struct device *device, struct budget *budget,
                           struct store_features features)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->device = device;
    store->budget = budget;
    store->handle_count = 1;
    store->page_limit = min_u64(budget->limit / PAGE_BYTES + 1, UINT32_MAX / PLACEMENT_PAGE);
    store->pages = calloc(store->page_limit, sizeof(struct placement *));
    store->streams = streams_create(device);
    pthread_mutex_init(&store->turn, NULL);
    sync_rwlock_init(&store->pins);
    sync_rwlock_init(&store->layout);
    sync_mutex_init_brief(&store->lock);
    if (alloc_init(&store->alloc, device_capacity(device), budget) || !store->pages ||
        !store->streams || packing_create(store, features)) {
        store_destroy(store);
        return NULL;
    }
    return store;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    packing_destroy(store);
    device_drain(store->device);
    streams_destroy(store->streams);
    for (size_t i = 0; store->pages && i < store->page_limit; i++)
        budget_free(store->budget, store->pages[i], PAGE_BYTES);
    free(store->pages);
    alloc_destroy(&store->alloc);
    free(store);
}

struct device *store_device(const struct store *store)
{
    return store->device;
}

struct store_usage store_usage(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct store_usage usage = {.total_bytes = store->alloc.limit * CHUNK_BYTES,
                                .used_bytes = store->alloc.used_bytes,
                                .stranded_bytes = alloc_stranded(&store->alloc)};
    if (store->packing) {
        usage.features = store->packing->features;
        usage.savings = store->packing->savings;
        usage.unsettled_bytes = store->packing->unsettled_bytes;
    }
    pthread_mutex_unlock(&store->lock);
    return usage;
}

static bool try_limit(struct store *store, uint64_t chunks)
{
    pthread_mutex_lock(&store->lock);
    bool fits = alloc_taken_chunks(&store->alloc) <= chunks;
    if (fits)
        store->alloc.limit = chunks;
    pthread_mutex_unlock(&store->lock);
    return fits;
}

int store_set_limit(struct store *store, uint64_t bytes)
{
    if (bytes > device_capacity(store->device))
        return -E2BIG;
    if (try_limit(store, bytes / CHUNK_BYTES))
        return 0;
    store_make_room(store, &(uint64_t){0}, true);
    return try_limit(store, bytes / CHUNK_BYTES) ? 0 : -ENOSPC;
}

void store_pin(struct store *store)
{
    pthread_rwlock_rdlock(&store->pins);
}

void store_unpin(struct store *store)
{
    pthread_rwlock_unlock(&store->pins);
}

void store_lock_moves(struct store *store)
{
    pthread_rwlock_wrlock(&store->pins);
    pthread_rwlock_wrlock(&store->layout);
}

void store_unlock_moves(struct store *store)
{
    pthread_rwlock_unlock(&store->layout);
    pthread_rwlock_unlock(&store->pins);
}
