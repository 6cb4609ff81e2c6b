/* The table of placements. */
#include "store/residency/internal.h"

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
        store->pages[page] = budget_alloc(store->budget, PLACEMENT_PAGE * sizeof(struct placement));
    struct detail **details = store->reduction ? &store->reduction->pages[page] : NULL;
    if (details && !*details)
        *details = budget_alloc(store->budget, PLACEMENT_PAGE * sizeof(struct detail));
    return store->pages[page] && (!details || *details) && use_add_page(store, page)
               ? store->handle_count++
               : 0;
}

/*
 * Compressing cells that share their chunk with others frees no chunk, so their blobs need a free
 * one. A chunk is examined only once, and would otherwise stay raw. So the last free chunk is held
 * back while the backlog has at least a chunk's worth of cells.
 */
static bool last_chunk_is_needed(const struct store *store)
{
    const struct reduction *reduction = store->reduction;
    return reduction && reduction->features.compress &&
           reduction->unsettled_cell_bytes >= CHUNK_BYTES;
}

/*
 * The allocator limits only whole chunks. This also keeps a volume that is over its size from using
 * free cells.
 */
static bool within_total(const struct store *store, uint64_t more_bytes)
{
    return store_used_bytes(store) + more_bytes <= store_allowed_bytes(store);
}

uint32_t placement_new(struct store *store, enum store_kind kind, struct alloc_block block)
{
    uint32_t handle = take_handle(store);
    if (handle) {
        *placement_of(store, handle) = (struct placement){.references = 1};
        placement_set(placement_of(store, handle), kind, block);
    }
    if (handle && store->residency.pages)
        *use_of(store, handle) = use_now(store, 0) | (kind == STORE_EXPORTED ? USE_HOT : 0);
    return handle;
}

/*
 * Creates a placement for the block, or frees the block and returns 0 if there is no handle. The
 * caller holds store->lock.
 */
static uint32_t place(struct store *store, struct alloc *alloc, struct alloc_block block)
{
    uint32_t handle = placement_new(store, STORE_RAW, block);
    if (handle)
        alloc_set_owner(alloc, block.address, handle);
    else
        alloc_give(alloc, block);
    return handle;
}

/* With `loose`, a cell of a larger class will do. */
static uint32_t try_create(struct store *store, struct alloc *alloc, uint32_t capacity,
                           struct alloc_hint hint, bool loose)
{
    uint32_t handle = 0;
    struct alloc_block block;
    pthread_mutex_lock(&store->lock);
    store_update_limit(store);
    uint64_t room = alloc_room(alloc);
    if (alloc_take(alloc, capacity, hint, &block)) {
        bool took_last = room && !alloc_room(alloc);
        bool allowed = within_total(store, 0) && (loose || block.capacity == capacity) &&
                       !(took_last && last_chunk_is_needed(store));
        if (allowed)
            handle = place(store, alloc, block);
        else
            alloc_give(alloc, block);
    }
    pthread_mutex_unlock(&store->lock);
    return handle;
}

/*
 * Goes round the cards twice. Asking a driver for memory is slow, so a card that has just refused
 * is asked again only in the second round.
 */
uint32_t placement_create(struct store *store, unsigned card, uint32_t capacity,
                          struct alloc_hint hint)
{
    uint32_t handle = 0;
    for (unsigned i = 0; !handle && i < 2 * store->cards; i++) {
        struct alloc *alloc = &store->allocs[(card + i) % store->cards];
        struct alloc_hint own = hint;
        if (device_card_of(hint.after) != alloc->card)
            own.after = ALLOC_NONE;
        bool loose = i + 1 >= store->cards; /* no other card has the right size */
        handle = try_create(store, alloc, capacity, own, loose);
        if (!handle && (i >= store->cards || !arenas_refused(store, alloc->card)) &&
            arenas_grow(store, alloc->card))
            handle = try_create(store, alloc, capacity, own, loose);
    }
    return handle;
}

uint32_t placement_create_extent(struct store *store, struct alloc_hint hint, uint32_t *handles,
                                 uint32_t most)
{
    struct alloc *alloc = alloc_at(store, hint.after);
    struct alloc_block block;
    uint32_t count = 0;
    pthread_mutex_lock(&store->lock);
    store_update_limit(store);
    for (; count < most && alloc_follows(alloc, hint.after) && within_total(store, CHUNK_BYTES) &&
           alloc_take(alloc, CHUNK_BYTES, hint, &block);
         count++, hint.after = block.address) {
        handles[count] = place(store, alloc, block);
        if (!handles[count])
            break;
    }
    pthread_mutex_unlock(&store->lock);
    return count;
}

uint32_t placement_create_exported(struct store *store, struct store_export *export,
                                   struct alloc_block block)
{
    pthread_mutex_lock(&store->lock);
    uint32_t handle = placement_new(store, STORE_EXPORTED, block);
    if (handle) {
        export->placements++;
        export->moved_in++;
    }
    pthread_mutex_unlock(&store->lock);
    return handle;
}

void placement_hold(struct store *store, uint32_t handle)
{
    if (handle)
        placement_of(store, handle)->references++;
}

static void free_detail(struct store *store, uint32_t handle)
{
    struct reduction *reduction = store->reduction;
    const struct placement *placement = placement_of(store, handle);
    struct detail *detail = detail_of(store, handle);
    backlog_set_stage(store, handle, STAGE_SETTLED);
    duplicates_forget(store, handle);
    if (placement->kind == STORE_LZ4)
        blobs_release(store, handle);
    else if (placement->kind == STORE_ZERO)
        reduction->savings.zeros -= detail_raw_bytes(detail);
    *detail = (struct detail){0};
}

void placement_give_block(struct store *store, uint32_t handle)
{
    const struct placement *placement = placement_of(store, handle);
    alloc_give(alloc_at(store, placement->address), placement_block(placement));
}

void placement_free(struct store *store, uint32_t handle)
{
    struct placement *placement = placement_of(store, handle);
    if (placement->kind == STORE_RAW)
        placement_give_block(store, handle);
    else if (placement->kind == STORE_EXPORTED)
        exports_forget_placement(store, placement->address);
    else if (placement->kind == STORE_SPILLED)
        spill_forget_placement(store, handle);
    if (store->reduction)
        free_detail(store, handle);
    store->maintenance.freed_bytes += placement->capacity % CHUNK_BYTES;
    maintenance_poke(store);
    placement_set(placement, PLACEMENT_UNUSED, (struct alloc_block){store->unused_handle, 0});
    store->unused_handle = handle;
}

void placement_put(struct store *store, uint32_t handle)
{
    if (!handle || --placement_of(store, handle)->references)
        return;
    pthread_mutex_lock(&store->lock);
    if (!store->reduction || duplicates_release(store, handle))
        placement_free(store, handle);
    pthread_mutex_unlock(&store->lock);
}

bool placement_exclusive(const struct store *store, uint32_t handle)
{
    return handle && placement_of(store, handle)->references == 1 &&
           !(store->reduction && detail_of(store, handle)->duplicates);
}

uint32_t placement_bytes_per_user(const struct store *store, uint32_t handle)
{
    handle = placement_resolve(store, handle);
    const struct placement *placement = placement_of(store, handle);
    if (placement->kind == STORE_EXPORTED)
        return 0;
    uint64_t users = placement->references;
    users += store->reduction ? detail_of(store, handle)->duplicates : 0;
    return (uint32_t)div_up(placement->capacity, max_u64(users, 1));
}

bool placement_widen(struct store *store, uint32_t handle, uint32_t capacity)
{
    struct placement *placement = placement_of(store, handle);
    struct alloc_block block = placement_block(placement);
    pthread_mutex_lock(&store->lock);
    bool widened = within_total(store, capacity - block.capacity) &&
                   alloc_widen(alloc_at(store, block.address), &block, capacity);
    placement_set(placement, STORE_RAW, block);
    pthread_mutex_unlock(&store->lock);
    return widened;
}

void placement_copy(struct store *store, uint64_t to, uint32_t handle, uint32_t offset,
                    uint64_t length)
{
    handle = placement_resolve(store, handle);
    const struct placement *placement = placement_of(store, handle);
    if (placement_is_plain(placement)) {
        device_copy(store->device, to, placement->address + offset, length);
    } else if (placement->kind == STORE_ZERO) {
        device_zero(store->device, to, length);
    } else if (length) {
        decompress_cache_begin(store);
        device_copy(store->device, to, decompress_cache_decompress(store, handle) + offset, length);
        decompress_cache_end(store);
    }
}

bool placement_poisoned(struct store *store, uint32_t handle, uint32_t length)
{
    const struct placement *placement = placement_of(store, handle);
    if (placement->kind == STORE_LZ4)
        return device_blob_poisoned(store->device, blob_of(store, handle));
    return placement_is_plain(placement) &&
           device_poisoned(store->device, placement->address, length);
}
