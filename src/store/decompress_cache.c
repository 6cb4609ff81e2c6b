/*
 * The decompress cache: a ring in scratch that blobs are decompressed into, to be read or copied.
 * The device's queue is in order, so a place in the ring can be reused as soon as its readers are
 * queued. Each blob records the sequence number with which it last entered the ring, which tells
 * whether it is still there. A blob never changes, so no entry needs to be invalidated.
 */
#include "store/reduction.h"

void decompress_cache_begin(struct store *store)
{
    pthread_mutex_lock(&store->reduction->decompress_cache_lock);
}

void decompress_cache_end(struct store *store)
{
    pthread_mutex_unlock(&store->reduction->decompress_cache_lock);
}

static uint64_t place_of(const struct store *store, uint32_t handle)
{
    uint64_t place =
        (detail_of(store, handle)->decompress_cache - 1) % DECOMPRESS_CACHE_CHUNKS * CHUNK_BYTES;
    return device_address_on(store->reduction->decompress_cache + place,
                             device_card_of(placement_of(store, handle)->address));
}

uint64_t decompress_cache_find(struct store *store, uint32_t handle)
{
    const struct reduction *reduction = store->reduction;
    const struct detail *detail = detail_of(store, handle);
    if (!detail->decompress_cache ||
        reduction->decompress_cache_count - detail->decompress_cache >= DECOMPRESS_CACHE_CHUNKS)
        return 0;
    uint64_t address = place_of(store, handle);
    return device_poisoned(store->device, address, detail->length) ? 0 : address;
}

uint64_t decompress_cache_decompress(struct store *store, uint32_t handle)
{
    uint64_t address = decompress_cache_find(store, handle);
    if (address)
        return address;
    struct detail *detail = detail_of(store, handle);
    detail->decompress_cache = ++store->reduction->decompress_cache_count;
    address = place_of(store, handle);
    device_decompress(store->device, address, blob_of(store, handle), detail->length, NULL);
    return address;
}
