/*
 * Deduplication. A chunk that is found equal to another becomes its *duplicate*: a placement with
 * no memory, which points to the original. So no map has to change. Only a newly written chunk
 * becomes a duplicate, and only a settled chunk can be an original, so duplicates never form
 * chains.
 *
 * A duplicate and its original have the same owner. Users can see which of their chunks are shared,
 * and could otherwise test guesses at what others store.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/clock.h"
#include "store/reduction.h"

#define LEAST_BUCKET_BITS 16
#define MOST_BUCKET_BITS 24

int duplicates_init(struct reduction *reduction, uint64_t chunk_count)
{
    unsigned bits = LEAST_BUCKET_BITS;
    while (bits < MOST_BUCKET_BITS && (uint64_t)1 << bits < 2 * chunk_count)
        bits++;
    /*
     * Anybody can craft contents with a given fingerprint, so a random factor chooses the bucket.
     */
    uint64_t factor;
    if (getrandom(&factor, sizeof factor, GRND_NONBLOCK) != sizeof factor)
        factor = clock_now() * 0x9e3779b97f4a7c15U;
    reduction->bucket_factor = factor | 1;
    reduction->bucket_shift = 64 - bits;
    reduction->buckets = calloc((size_t)1 << bits, sizeof *reduction->buckets);
    return reduction->buckets ? 0 : -ENOMEM;
}

static uint32_t *bucket_of(const struct reduction *reduction, uint64_t fingerprint)
{
    return &reduction->buckets[fingerprint * reduction->bucket_factor >> reduction->bucket_shift];
}

static void add_to_index(struct store *store, uint32_t handle)
{
    struct detail *detail = detail_of(store, handle);
    uint32_t *bucket = bucket_of(store->reduction, detail->fingerprint);
    detail->chain = *bucket;
    detail->indexed = true;
    *bucket = handle;
}

uint32_t duplicates_find_or_add(struct store *store, uint32_t handle, uint64_t fingerprint)
{
    struct detail *detail = detail_of(store, handle);
    /* Mix in the owner, or many owners' copies of one chunk would make one long chain. */
    fingerprint += (uint64_t)detail->other_writers << 32 | detail->owner;
    for (uint32_t other = *bucket_of(store->reduction, fingerprint); other;
         other = detail_of(store, other)->chain)
        if (detail_of(store, other)->fingerprint == fingerprint &&
            detail_of(store, other)->length == detail->length &&
            detail_of(store, other)->owner == detail->owner &&
            detail_of(store, other)->other_writers == detail->other_writers &&
            lists_of(store, other) == lists_of(store, handle))
            return other;
    detail->fingerprint = fingerprint;
    add_to_index(store, handle);
    return 0;
}

void duplicates_restore(struct store *store, uint32_t handle)
{
    if (detail_of(store, handle)->fingerprint)
        add_to_index(store, handle);
}

void duplicates_forget(struct store *store, uint32_t handle)
{
    struct detail *detail = detail_of(store, handle);
    if (!detail->indexed)
        return;
    uint32_t *link = bucket_of(store->reduction, detail->fingerprint);
    while (*link != handle)
        link = &detail_of(store, *link)->chain;
    *link = detail->chain;
    detail->indexed = false;
}

bool duplicates_owned_by(struct store *store, uint32_t handle, uid_t owner)
{
    if (!handle || !store->reduction || !store->reduction->features.dedup)
        return true;
    pthread_mutex_lock(&store->lock);
    bool owned = detail_of(store, handle)->owner == owner;
    pthread_mutex_unlock(&store->lock);
    return owned;
}

void duplicates_join(struct store *store, uint32_t handle, uint32_t original)
{
    struct placement *placement = placement_of(store, handle);
    placement_give_block(store, handle);
    placement_set(placement, PLACEMENT_DUPLICATE, (struct alloc_block){original, 0});
    detail_of(store, original)->duplicates++;
    store->reduction->savings.dedup += detail_raw_bytes(detail_of(store, original));
}

bool duplicates_release(struct store *store, uint32_t handle)
{
    uint32_t original = placement_resolve(store, handle);
    struct detail *detail = detail_of(store, original);
    if (original == handle && !detail->duplicates)
        return true;
    if (original == handle)
        detail->unreferenced = true;
    else
        detail->duplicates--;
    if (detail->unreferenced && !detail->duplicates)
        placement_free(store, original);
    else
        store->reduction->savings.dedup -= detail_raw_bytes(detail);
    return original != handle;
}

void duplicates_collapse(struct store *store, struct slot *slot)
{
    uint32_t duplicate = slot->placement,
             original = duplicate ? placement_resolve(store, duplicate) : 0;
    if (original == duplicate || !placement_exclusive(store, duplicate))
        return;
    struct detail *detail = detail_of(store, original);
    pthread_mutex_lock(&store->lock);
    if (detail->unreferenced && detail->duplicates == 1) {
        detail->unreferenced = false;
        detail->duplicates = 0;
        placement_of(store, original)->references = 1;
        placement_of(store, duplicate)->references = 0;
        placement_free(store, duplicate);
        slot->placement = original;
    }
    pthread_mutex_unlock(&store->lock);
}
