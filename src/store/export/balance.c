/*
 * Keeps the arenas in step with the exports. A fixed volume's arenas and exports together hold its
 * size and its spare memory, so it gives up arenas as exports grow, and takes them again
 * afterwards.
 */
#include "store/evacuation.h"
#include "store/export/internal.h"
#include "store/residency/internal.h"

/* The arenas that go with that much memory for chunks. The caller holds store->lock or store->turn.
 */
static uint64_t wanted_for(const struct store *store, uint64_t card_bytes)
{
    uint64_t spare = card_bytes ? device_sizing(store->device).spare_bytes : 0;
    return sub_or_zero(card_bytes + spare, store->exports.usage.bytes);
}

static uint64_t wanted_bytes(const struct store *store)
{
    return wanted_for(store, residency_card_bytes(store));
}

uint64_t balance_surplus_beyond(const struct store *store, uint64_t card_bytes)
{
    return sub_or_zero(device_capacity(store->device), wanted_for(store, card_bytes));
}

static uint64_t surplus_bytes(const struct store *store)
{
    return balance_surplus_beyond(store, residency_card_bytes(store));
}

uint64_t balance_missing_bytes(const struct store *store)
{
    return store->arena_bytes ? 0
                              : sub_or_zero(wanted_bytes(store), device_capacity(store->device));
}

static uint64_t free_bytes(struct store *store, unsigned card)
{
    pthread_mutex_lock(&store->lock);
    uint64_t bytes = store->allocs[card].free_chunks * CHUNK_BYTES;
    pthread_mutex_unlock(&store->lock);
    return bytes;
}

/* Chooses the largest arena that can go, and among equals the emptiest. */
static size_t choose_largest(struct store *store, unsigned card, struct device_range *victim)
{
    const struct alloc *alloc = &store->allocs[card];
    uint64_t most = min_u64(surplus_bytes(store), alloc->free_chunks * CHUNK_BYTES), least_load = 0;
    struct device_range arena;
    *victim = (struct device_range){0};
    for (size_t i = 0; device_arena(store->device, card, i, &arena); i++) {
        if (arena.bytes > most || arena.bytes < victim->bytes)
            continue;
        uint64_t load = alloc_arena_load(alloc, arena);
        if ((arena.bytes > victim->bytes || load < least_load) &&
            evacuation_allowed(store, arena)) {
            *victim = arena;
            least_load = load;
        }
    }
    return victim->bytes > 0;
}

static void recount_borrowed(struct store *store)
{
    pthread_mutex_lock(&store->growing);
    arenas_recount_borrowed(store, wanted_bytes(store));
    pthread_mutex_unlock(&store->growing);
}

/* Chooses the smallest arena that can go, although the volume should keep part of it. */
static size_t choose_smallest(struct store *store, unsigned card, struct device_range *victim)
{
    uint64_t most = store->allocs[card].free_chunks * CHUNK_BYTES;
    struct device_range arena;
    *victim = (struct device_range){0};
    for (size_t i = 0; device_arena(store->device, card, i, &arena); i++)
        if (arena.bytes <= most && (!victim->bytes || arena.bytes < victim->bytes) &&
            evacuation_allowed(store, arena))
            *victim = arena;
    return victim->bytes > 0;
}

static bool remove_arena(struct store *store, unsigned card, evacuation_choice *choose)
{
    uint64_t bytes = evacuate(store, card, choose);
    store->exports.given_bytes[card] += (int64_t)bytes;
    return bytes;
}

void balance_give_up(struct store *store, unsigned card)
{
    if (store->arena_bytes) {
        while (arenas_shrink(store))
            continue;
        return;
    }
    for (unsigned i = 0; i < store->cards; i++)
        while (surplus_bytes(store) &&
               remove_arena(store, (card + i) % store->cards, choose_largest))
            continue;
    recount_borrowed(store);
}

static bool add_arena(struct store *store, unsigned card, uint64_t bytes)
{
    pthread_mutex_lock(&store->growing);
    bool added = arenas_add(store, card, bytes);
    pthread_mutex_unlock(&store->growing);
    store->exports.given_bytes[card] -= added ? (int64_t)bytes : 0;
    return added;
}

/*
 * The size of the card's smallest arena among those that are larger than `above` and may be
 * emptied, or 0 if there is none.
 */
static uint64_t smallest_arena(struct store *store, unsigned card, uint64_t above)
{
    uint64_t bytes = 0;
    struct device_range arena;
    pthread_mutex_lock(&store->growing);
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; device_arena(store->device, card, i, &arena); i++)
        if (arena.bytes > above && (!bytes || arena.bytes < bytes) &&
            evacuation_allowed(store, arena))
            bytes = arena.bytes;
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_unlock(&store->growing);
    return bytes;
}

/*
 * Adds an arena towards `bytes` more. Each arena uses up one of a limited number of slabs, so the
 * new one is made large enough to replace the smallest too.
 */
static bool grow(struct store *store, unsigned card, uint64_t bytes)
{
    uint64_t most = device_arena_bytes(store->device), smallest = smallest_arena(store, card, 0);
    bytes = store->arena_bytes ? most : min_u64(bytes, most);
    uint64_t merged = smallest < most ? min_u64(bytes + smallest, most) : bytes;
    return add_arena(store, card, merged) || (merged > bytes && add_arena(store, card, bytes));
}

/* Takes what is missing on the card: all of it or, with `own`, what this card has given up. */
static void refill(struct store *store, unsigned card, bool own)
{
    uint64_t before;
    do {
        int64_t given = store->exports.given_bytes[card];
        uint64_t bytes = balance_missing_bytes(store);
        if (own)
            bytes = given > 0 ? min_u64(bytes, (uint64_t)given) : 0;
        before = device_capacity(store->device);
        if (!bytes || !grow(store, card, bytes))
            return;
        /* The arena that the new one replaces must go before the card counts as refilled. */
        if (device_capacity(store->device) - before > bytes)
            remove_arena(store, card, choose_smallest);
    } while (device_capacity(store->device) > before);
}

/*
 * Replaces one arena by a smaller one, since part of an arena cannot be given back. If the card has
 * no room for both, the old one goes first.
 */
static void trim(struct store *store, unsigned card)
{
    uint64_t surplus = surplus_bytes(store), bytes = smallest_arena(store, card, surplus);
    if (!surplus || !bytes || free_bytes(store, card) < surplus)
        return;
    if (add_arena(store, card, bytes - surplus))
        balance_give_up(store, card);
    else if (remove_arena(store, card, choose_smallest) && balance_missing_bytes(store))
        add_arena(store, card, balance_missing_bytes(store));
}

void balance_refill(struct store *store)
{
    for (unsigned i = 0; i < store->cards; i++)
        refill(store, i, true);
    for (unsigned i = 0; i < store->cards; i++)
        refill(store, i, false);
}

bool balance_exactly(struct store *store, unsigned card)
{
    balance_refill(store);
    balance_give_up(store, card);
    for (unsigned i = 0; !store->arena_bytes && i < store->cards; i++)
        trim(store, (card + i) % store->cards);
    return store->arena_bytes || !surplus_bytes(store);
}

bool balance_provide(struct store *store, unsigned card, uint64_t chunks)
{
    for (uint64_t has; (has = free_bytes(store, card)) < chunks * CHUNK_BYTES;)
        if (!grow(store, card, chunks * CHUNK_BYTES - has))
            return false;
    return true;
}
