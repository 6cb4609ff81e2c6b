/*
 * Chooses the card of a pool that a chunk goes to. A *stripe* is a run of a file's chunks that goes
 * to one card. The card depends only on the stripe's index in its file, so equal files meet on the
 * same cards and can be deduplicated there.
 *
 * The first stripes of files rotate among the cards instead, a stripe's worth of bytes at a time.
 * Small files then fill all cards, and files written one after another still share a launch.
 */
#include "store/internal.h"

#define WHOLE 65536U

/* WHOLE divided by the golden ratio, which spreads any run of stripes evenly. */
#define GOLDEN_STEP 40503U

#define LEAST_STRIPE_BYTES (256 * KIB)
#define MOST_STRIPE_BYTES (32 * MIB)
#define STRIPES_PER_CARD 32

static uint64_t size_of(const struct store *store, unsigned card)
{
    return store->arena_bytes ? device_card_info(store->device, card)->memory / CHUNK_BYTES
                              : store->allocs[card].present_chunks;
}

void stripes_init(struct store *store)
{
    uint64_t bytes = device_sizing(store->device).bytes / store->cards / STRIPES_PER_CARD;
    store->stripe_chunks = clamp_u64(bytes, LEAST_STRIPE_BYTES, MOST_STRIPE_BYTES) / CHUNK_BYTES;
    uint64_t total = 0, sum = 0;
    for (unsigned i = 0; i < store->cards; i++)
        total += size_of(store, i);
    for (unsigned i = 0; i < store->cards; i++) {
        sum += size_of(store, i);
        store->weights[i] = sum * WHOLE / max_u64(total, 1);
    }
}

static unsigned card_for(const struct store *store, uint64_t stripe)
{
    unsigned card = 0;
    while (card + 1 < store->cards && stripe * GOLDEN_STEP % WHOLE >= store->weights[card])
        card++;
    return card;
}

unsigned stripes_choose(struct store *store, uint64_t index, uint32_t capacity,
                        struct alloc_hint *hint)
{
    if (store->cards == 1)
        return 0;
    uint64_t stripe = index / store->stripe_chunks;
    if (!stripe)
        stripe = (store->first_bytes += capacity) / CHUNK_BYTES / store->stripe_chunks;
    unsigned card = card_for(store, stripe);
    if (hint->after != ALLOC_NONE && index < store->stripe_chunks)
        card = device_card_of(hint->after);
    hint->span = min_u64(hint->span, store->stripe_chunks - index % store->stripe_chunks);
    return card;
}
