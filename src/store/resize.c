/* Changing how much a volume may hold. */
#include <errno.h>

#include "base/size.h"
#include "store/residency/internal.h"

/*
 * Sets the size if the chunks in use fit. Keeping or raising the size always succeeds, even if the
 * volume is still over it.
 */
static bool try_limit(struct store *store, uint64_t bytes)
{
    pthread_mutex_lock(&store->lock);
    bool fits = bytes >= store->total_bytes || store->residency.settings.backed ||
                store->limit.taken * CHUNK_BYTES + store->residency.spill.bytes <= bytes;
    if (fits) {
        struct residency *residency = &store->residency;
        store->total_bytes = round_down(bytes, CHUNK_BYTES);
        residency->limited = residency->settings.backed || residency->limit < store->total_bytes;
        store_update_limit(store);
    }
    pthread_mutex_unlock(&store->lock);
    return fits;
}

/* Adds arenas until the device has `capacity`. The caller holds store->turn and store->growing. */
static int grow(struct store *store, uint64_t capacity, struct error *error)
{
    size_t counts[DEVICE_MAX_CARDS];
    unsigned cards = store->cards;
    for (unsigned card = 0; card < cards; card++)
        counts[card] = arenas_count(store, card);
    int status = device_grow_all(store->device,
                                 sub_or_zero(capacity, device_capacity(store->device)), error);
    for (unsigned card = 0; card < cards; card++)
        arenas_open(store, card, counts[card]);
    return status;
}

/*
 * Gives back the card's empty arenas, as long as the device keeps `capacity`. The caller holds
 * store->turn and store->growing.
 */
static void release_empty(struct store *store, unsigned card, uint64_t capacity)
{
    struct alloc *alloc = &store->allocs[card];
    struct device_range arena;
    for (size_t i = arenas_count(store, card);
         i-- && device_arena(store->device, card, i, &arena);) {
        pthread_mutex_lock(&store->lock);
        bool spare = device_capacity(store->device) - arena.bytes >= capacity &&
                     !alloc_arena_load(alloc, arena);
        if (spare)
            alloc_close_arena(alloc, arena);
        pthread_mutex_unlock(&store->lock);
        if (spare)
            device_release(store->device, card, i);
    }
}

static int resize(struct store *store, uint64_t bytes, struct error *error)
{
    store_lock_reclaim(store);
    bool spills = store->residency.settings.spills || store->residency.settings.keep_free_bytes;
    uint64_t card_bytes = min_u64(bytes, residency_ceiling(store));
    uint64_t capacity = card_bytes ? card_bytes + device_sizing(store->device).spare_bytes : 0;
    if (!store->arena_bytes) /* for an elastic volume it is only compared with the card's size */
        capacity = sub_or_zero(capacity, store_usage(store).exports.bytes);
    pthread_mutex_lock(&store->growing);
    int status = grow(store, capacity, error);
    if (status == -ENOSPC && spills) { /* what the card lacks goes to the disk */
        store->residency.ceilings[residency_shortage_ceiling(store)] = residency_card_bytes(store);
        status = 0;
    }
    if (!status && !try_limit(store, bytes))
        status = -EBUSY;
    for (unsigned card = 0; !status && !store->arena_bytes && card < store->cards; card++)
        release_empty(store, card, capacity);
    if (!status)
        arenas_recount_borrowed(store, capacity);
    pthread_mutex_unlock(&store->growing);
    if (!status)
        residency_resize(store);
    store_unlock_reclaim(store);
    return status;
}

int store_resize(struct store *store, uint64_t bytes, struct error *error)
{
    uint64_t slab = device_sizing(store->device).slab_bytes;
    if (slab && slab < GIB && bytes > (uint64_t)STORE_MAX_SLABS << (63 - __builtin_clzll(slab)))
        return error_set(error, -ENOSPC,
                         "that would make over %d slabs of %s, which is the limit: mount it anew "
                         "with a larger slab_size",
                         STORE_MAX_SLABS, size_format(slab).text);
    int status = resize(store, bytes, error);
    if (status == -EBUSY) {
        store_make_room(store, &(uint64_t){0}, true);
        status = resize(store, bytes, error);
    }
    if (status != -EBUSY)
        return status;
    struct store_usage usage = store_usage(store);
    return error_set(error, -ENOSPC, "the files take %s, which is more than %s: delete some first",
                     size_format(usage.used_bytes + usage.stranded_bytes).text,
                     size_format(bytes).text);
}
