/*
 * Allocates arenas when an elastic volume needs them or a fixed volume goes over its size, and
 * gives them back afterwards.
 */
#include "base/clock.h"
#include "store/evacuation.h"

#define REFUSAL_TIME (100 * MILLISECOND)

void arenas_open(struct store *store, unsigned card, size_t first)
{
    struct device_range arena;
    pthread_mutex_lock(&store->lock);
    for (; device_arena(store->device, card, first, &arena); first++)
        alloc_open_arena(&store->allocs[card], arena);
    pthread_mutex_unlock(&store->lock);
}

size_t arenas_count(const struct store *store, unsigned card)
{
    size_t count = 0;
    for (struct device_range arena; device_arena(store->device, card, count, &arena);)
        count++;
    return count;
}

bool arenas_add(struct store *store, unsigned card, uint64_t bytes)
{
    size_t count = arenas_count(store, card);
    bool added =
        !device_hold_scratch(store->device, true) && !device_grow(store->device, card, bytes);
    arenas_open(store, card, count);
    return added;
}

void arenas_init(struct store *store)
{
    struct device_sizing sizing = device_sizing(store->device);
    store->limit.most = sizing.bytes / CHUNK_BYTES;
    store->total_bytes = store->limit.most * CHUNK_BYTES;
    store->arena_bytes = sizing.elastic ? device_arena_bytes(store->device) : 0;
    for (unsigned card = 0; card < store->cards; card++)
        arenas_open(store, card, 0);
}

/*
 * The size of the next arena to add, or 0. Each borrowed arena doubles the borrowed total, since it
 * uses up one of a limited number of slabs. The caller holds store->growing.
 */
static uint64_t next_arena_bytes(const struct store *store, unsigned card)
{
    uint64_t room = device_room(store->device, card);
    if (store->arena_bytes)
        return room >= store->arena_bytes ? store->arena_bytes : 0;
    uint64_t bytes = clamp_u64(store->borrowed[card].bytes, DEVICE_ELASTIC_ARENA_BYTES / 2,
                               DEVICE_MOST_ARENA_BYTES);
    return min_u64(min_u64(bytes, room), device_arena_bytes(store->device));
}

/*
 * Updates store->borrowed after the card's last arena was added or released. The caller holds
 * store->growing.
 */
static void count_borrowed(struct store *store, unsigned card, uint64_t taken, uint64_t given)
{
    struct device_range last = {0};
    if (store->arena_bytes)
        return;
    device_arena(store->device, card, arenas_count(store, card) - 1, &last);
    pthread_mutex_lock(&store->lock);
    store->borrowed[card].bytes += taken - given;
    store->borrowed[card].last_arena_bytes = last.bytes;
    pthread_mutex_unlock(&store->lock);
}

void arenas_recount_borrowed(struct store *store, uint64_t capacity)
{
    uint64_t beyond = sub_or_zero(device_capacity(store->device), capacity);
    for (unsigned card = 0; card < store->cards; card++) {
        uint64_t before = store->borrowed[card].bytes, kept = min_u64(before, beyond);
        count_borrowed(store, card, kept, before);
        beyond -= kept;
    }
}

/*
 * The last free chunk may be held back for the reducer, so a card counts as having room only if two
 * are free.
 */
bool arenas_grow(struct store *store, unsigned card)
{
    pthread_mutex_lock(&store->growing);
    pthread_mutex_lock(&store->lock);
    store_update_limit(store);
    bool allowed =
        (store->arena_bytes || store->excess_bytes) && store->limit.taken < store->limit.most;
    bool has = store->allocs[card].free_chunks >= 2;
    pthread_mutex_unlock(&store->lock);
    uint64_t bytes = allowed && !has ? next_arena_bytes(store, card) : 0;
    if (bytes) {
        has = arenas_add(store, card, bytes);
        count_borrowed(store, card, has ? bytes : 0, 0);
    }
    if (allowed && !has)
        store->refused_until[card] = clock_now() + REFUSAL_TIME;
    pthread_mutex_unlock(&store->growing);
    return allowed && has;
}

bool arenas_refused(const struct store *store, unsigned card)
{
    return clock_now() < store->refused_until[card];
}

static uint64_t surplus_arenas(const struct store *store, unsigned card)
{
    uint64_t free_bytes = store->allocs[card].free_chunks * CHUNK_BYTES;
    if (store->arena_bytes)
        return free_bytes / store->arena_bytes;
    const struct borrowing *borrowed = &store->borrowed[card];
    return borrowed->bytes && borrowed->bytes >= borrowed->last_arena_bytes &&
           free_bytes >= borrowed->last_arena_bytes &&
           store->limit.taken * CHUNK_BYTES <= store->total_bytes;
}

bool arenas_surplus(const struct store *store)
{
    for (unsigned card = 0; card < store->cards; card++)
        if (surplus_arenas(store, card))
            return true;
    return false;
}

/* Chooses the emptiest arenas or, on a fixed volume, the last one. */
static size_t choose_surplus(struct store *store, unsigned card, struct device_range *victims)
{
    size_t most = min_u64(surplus_arenas(store, card), EVACUATION_ARENAS), count = 0, fullest = 0;
    uint64_t loads[EVACUATION_ARENAS] = {0};
    struct device_range arena;
    for (size_t i = store->arena_bytes || !most ? 0 : arenas_count(store, card) - 1;
         most && device_arena(store->device, card, i, &arena); i++) {
        uint64_t load = alloc_arena_load(&store->allocs[card], arena);
        if ((count == most && load >= loads[fullest]) || !evacuation_allowed(store, arena))
            continue;
        size_t place = count < most ? count++ : fullest;
        victims[place] = arena;
        loads[place] = load;
        for (place = 0; place < count; place++)
            fullest = loads[place] > loads[fullest] ? place : fullest;
    }
    return count;
}

bool arenas_shrink(struct store *store)
{
    bool any = false;
    for (unsigned card = 0; card < store->cards; card++) {
        uint64_t given = evacuate(store, card, choose_surplus);
        pthread_mutex_lock(&store->growing);
        count_borrowed(store, card, 0, given);
        pthread_mutex_unlock(&store->growing);
        any = any || given;
    }
    return any;
}
