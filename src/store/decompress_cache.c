/*
 * A ring in scratch through which blobs pass, unpacked, to be read or copied. The queue is in
 * order, so a place can be reused as soon as its readers are queued. A blob remembers its number in
 * the count of all that have passed, and never changes, so it is unpacked once while the ring holds
 * it.
 */
#include "store/reduction.h"

void transit_begin(struct store *store)
{
    pthread_mutex_lock(&store->packing->transit_lock);
}

void transit_end(struct store *store)
{
    pthread_mutex_unlock(&store->packing->transit_lock);
}

static uint64_t place_of(const struct store *store, uint32_t handle)
{
    uint64_t place = (detail_of(store, handle)->transit - 1) % TRANSIT_CHUNKS * CHUNK_BYTES;
    return device_address_on(store->packing->transit + place,
                             device_member_of(placement_of(store, handle)->address));
}

uint64_t transit_find(struct store *store, uint32_t handle)
{
    const struct packing *packing = store->packing;
    const struct detail *detail = detail_of(store, handle);
    if (!detail->transit || packing->transit_count - detail->transit >= TRANSIT_CHUNKS)
        return 0;
    uint64_t address = place_of(store, handle);
    return device_poisoned(store->device, address, detail->length) ? 0 : address;
}

uint64_t transit_unpack(struct store *store, uint32_t handle)
{
    uint64_t address = transit_find(store, handle);
    if (address)
        return address;
    struct detail *detail = detail_of(store, handle);
    detail->transit = ++store->packing->transit_count;
    address = place_of(store, handle);
    device_unpack(store->device, address, blob_of(store, handle), detail->length, NULL);
    return address;
}
