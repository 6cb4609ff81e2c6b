/* The store as a whole, and its table of placements. */
#include <stdlib.h>

#include "store/internal.h"
#include "util/sync.h"

#define PAGE_BYTES (PLACEMENT_PAGE * sizeof(struct placement))

struct store *store_create(struct device *device, struct budget *budget)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    uint64_t capacity = device_capacity(device);
    store->device = device;
    store->budget = budget;
    store->handle_count = 1;
    store->page_limit =
        min_u64(capacity / ALLOC_SMALLEST + PLACEMENT_PAGE, UINT32_MAX) / PLACEMENT_PAGE;
    store->pages = calloc(store->page_limit, sizeof(struct placement *));
    store->streams = streams_create(device);
    sync_mutex_init_brief(&store->lock);
    if (alloc_init(&store->alloc, capacity, budget) || !store->pages || !store->streams) {
        store_destroy(store);
        return NULL;
    }
    return store;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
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

uint64_t store_used_bytes(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    uint64_t used = store->alloc.used_bytes;
    pthread_mutex_unlock(&store->lock);
    return used;
}

static uint32_t take_handle(struct store *store)
{
    uint32_t handle = store->unused_handle;
    if (handle) {
        store->unused_handle = (uint32_t)placement_of(store, handle)->address;
        return handle;
    }
    size_t page = store->handle_count / PLACEMENT_PAGE;
    if (page == store->page_limit)
        return 0;
    if (!store->pages[page])
        store->pages[page] = budget_alloc(store->budget, PAGE_BYTES);
    return store->pages[page] ? store->handle_count++ : 0;
}

static struct alloc_block block_of(const struct placement *placement)
{
    return (struct alloc_block){placement->address, placement->capacity};
}

uint32_t placement_create(struct store *store, uint32_t capacity, struct alloc_hint hint)
{
    uint32_t handle = 0;
    struct alloc_block block;
    pthread_mutex_lock(&store->lock);
    if (alloc_take(&store->alloc, capacity, hint, &block)) {
        handle = take_handle(store);
        if (handle)
            *placement_of(store, handle) = (struct placement){block.address, block.capacity, 1};
        else
            alloc_give(&store->alloc, block);
    }
    pthread_mutex_unlock(&store->lock);
    return handle;
}

void placement_hold(struct store *store, uint32_t handle)
{
    if (handle)
        placement_of(store, handle)->references++;
}

void placement_drop(struct store *store, uint32_t handle)
{
    if (!handle || --placement_of(store, handle)->references)
        return;
    struct placement *placement = placement_of(store, handle);
    pthread_mutex_lock(&store->lock);
    alloc_give(&store->alloc, block_of(placement));
    placement->address = store->unused_handle;
    store->unused_handle = handle;
    pthread_mutex_unlock(&store->lock);
}

bool placement_widen(struct store *store, uint32_t handle, uint32_t capacity)
{
    struct placement *placement = placement_of(store, handle);
    struct alloc_block block = block_of(placement);
    pthread_mutex_lock(&store->lock);
    bool widened = alloc_widen(&store->alloc, &block, capacity);
    pthread_mutex_unlock(&store->lock);
    placement->capacity = block.capacity;
    return widened;
}
