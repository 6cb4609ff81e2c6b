/*
 * Allocates arenas when an elastic volume needs them or a fixed volume goes over its size, and
 * gives them back afterwards.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "base/trace.h"
#include "store/reduction.h"

#define MOST_ARENA_BYTES GIB /* the largest arena that this file allocates */
#define ARENA_CHUNKS (MOST_ARENA_BYTES / CHUNK_BYTES)

/*
 * The most arenas to empty in one step. I/O waits during a step, and every step has to scan all
 * placements.
 */
#define STEP_ARENAS 8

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
    uint64_t bytes =
        clamp_u64(store->borrowed[card].bytes, DEVICE_ELASTIC_ARENA_BYTES / 2, MOST_ARENA_BYTES);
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
        size_t count = arenas_count(store, card);
        has = !device_grow(store->device, card, bytes);
        arenas_open(store, card, count);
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

/*
 * The arenas that are being emptied. Their chunks move whole to the card's other arenas, whether
 * they hold raw data, cells or blobs.
 */
struct evacuation {
    struct alloc *alloc;
    size_t count;
    struct victim {
        struct device_range arena;
        uint64_t load;
        /* Chunk numbers; ALLOC_NONE for a chunk that is not in use. */
        uint64_t destinations[ARENA_CHUNKS];
    } victims[STEP_ARENAS];
};

static bool holds_damage(struct store *store, struct device_range arena)
{
    if (!device_poisoned(store->device, arena.address, arena.bytes))
        return false;
    for (uint64_t at = arena.address; at < arena.address + arena.bytes; at += CHUNK_BYTES)
        if (alloc_chunk_used(alloc_at(store, at), alloc_chunk_of(at)) &&
            device_poisoned(store->device, at, CHUNK_BYTES))
            return true;
    return false;
}

/*
 * Chooses the emptiest arenas or, on a fixed volume, the last one. An arena with poisoned data is
 * left alone: moving that could split it into more than POISON_RANGES ranges, which would lose the
 * card.
 */
static void choose_victims(struct store *store, struct evacuation *evacuation)
{
    unsigned card = evacuation->alloc->card;
    size_t most = min_u64(surplus_arenas(store, card), STEP_ARENAS);
    struct victim *victims = evacuation->victims, *fullest = victims;
    struct device_range arena;
    evacuation->count = 0;
    for (size_t i = store->arena_bytes || !most ? 0 : arenas_count(store, card) - 1;
         most && device_arena(store->device, card, i, &arena); i++) {
        uint64_t load = alloc_arena_load(evacuation->alloc, arena);
        if ((evacuation->count == most && load >= fullest->load) || holds_damage(store, arena))
            continue;
        struct victim *victim = evacuation->count < most ? &victims[evacuation->count++] : fullest;
        victim->arena = arena;
        victim->load = load;
        for (victim = victims; victim < victims + evacuation->count; victim++)
            fullest = victim->load > fullest->load ? victim : fullest;
    }
}

static void find_destinations(struct evacuation *evacuation)
{
    struct alloc *alloc = evacuation->alloc;
    struct victim *end = evacuation->victims + evacuation->count;
    for (struct victim *victim = evacuation->victims; victim < end; victim++)
        alloc_close_arena(alloc, victim->arena);
    uint64_t after = ALLOC_NONE;
    for (struct victim *victim = evacuation->victims; victim < end; victim++) {
        for (uint64_t i = 0; i < victim->arena.bytes / CHUNK_BYTES; i++) {
            bool used = alloc_chunk_used(alloc, alloc_chunk_of(victim->arena.address) + i);
            victim->destinations[i] = used ? alloc_take_destination(alloc, after) : ALLOC_NONE;
            after = used ? alloc_address_of(alloc, victim->destinations[i]) : after;
        }
    }
}

static bool copy_chunks(struct store *store, const struct evacuation *evacuation)
{
    struct device_wait wait = {0};
    for (size_t v = 0; v < evacuation->count; v++) {
        const struct victim *victim = &evacuation->victims[v];
        for (uint64_t i = 0; i < victim->arena.bytes / CHUNK_BYTES; i++)
            if (victim->destinations[i] != ALLOC_NONE)
                device_copy_tracked(store->device,
                                    alloc_address_of(evacuation->alloc, victim->destinations[i]),
                                    victim->arena.address + i * CHUNK_BYTES, CHUNK_BYTES, &wait);
        trace_count(TRACE_COMPACT, victim->load * CHUNK_BYTES);
    }
    return !device_wait(store->device, &wait);
}

static uint64_t new_address(const struct evacuation *evacuation, uint64_t address)
{
    for (size_t v = 0; v < evacuation->count; v++) {
        const struct victim *victim = &evacuation->victims[v];
        uint64_t offset = address - victim->arena.address;
        if (offset < victim->arena.bytes)
            return alloc_address_of(evacuation->alloc, victim->destinations[offset / CHUNK_BYTES]) +
                   offset % CHUNK_BYTES;
    }
    return address;
}

static void readdress(struct store *store, const struct evacuation *evacuation)
{
    uint64_t load = 0;
    for (size_t v = 0; v < evacuation->count; v++)
        load += evacuation->victims[v].load;
    for (uint32_t handle = 1; load && handle < store->handle_count; handle++) {
        struct placement *placement = placement_of(store, handle);
        if (placement->kind == STORE_LZ4 && blob_of(store, handle).tail_bytes)
            detail_of(store, handle)->tail_chunk =
                (uint32_t)alloc_chunk_of(new_address(evacuation, blob_of(store, handle).tail));
        if (placement->kind == STORE_RAW || placement->kind == STORE_LZ4)
            placement->address = new_address(evacuation, placement->address);
    }
}

/*
 * If the chunks were copied, makes the victim arenas wholly absent. Otherwise restores them as they
 * were.
 */
static void conclude(struct evacuation *evacuation, bool copied)
{
    struct alloc *alloc = evacuation->alloc;
    for (size_t v = 0; v < evacuation->count; v++) {
        const struct victim *victim = &evacuation->victims[v];
        for (uint64_t i = 0; i < victim->arena.bytes / CHUNK_BYTES; i++) {
            if (victim->destinations[i] != ALLOC_NONE && copied)
                alloc_move_chunk(alloc, alloc_chunk_of(victim->arena.address) + i,
                                 victim->destinations[i]);
            else if (victim->destinations[i] != ALLOC_NONE)
                alloc_give_chunk(alloc, victim->destinations[i]);
        }
        (copied ? alloc_close_arena : alloc_open_arena)(alloc, victim->arena);
    }
    evacuation->count = copied ? evacuation->count : 0;
}

static void evacuate(struct store *store, struct evacuation *evacuation)
{
    store_lock_moves(store);
    pthread_mutex_lock(&store->lock);
    choose_victims(store, evacuation);
    find_destinations(evacuation);
    pthread_mutex_unlock(&store->lock);
    bool copied = copy_chunks(store, evacuation);
    pthread_mutex_lock(&store->lock);
    if (copied)
        readdress(store, evacuation);
    conclude(evacuation, copied);
    pthread_mutex_unlock(&store->lock);
    store_unlock_moves(store);
}

/* The caller holds store->growing. */
static void release(struct store *store, struct device_range wanted)
{
    unsigned card = device_card_of(wanted.address);
    struct device_range arena;
    for (size_t i = 0; device_arena(store->device, card, i, &arena); i++)
        if (arena.address == wanted.address)
            device_release(store->device, card, i);
    count_borrowed(store, card, 0, wanted.bytes);
}

bool arenas_shrink(struct store *store)
{
    struct evacuation *evacuation = malloc(sizeof *evacuation);
    bool any = false;
    for (unsigned card = 0; evacuation && card < store->cards; card++) {
        evacuation->alloc = &store->allocs[card];
        evacuate(store, evacuation);
        pthread_mutex_lock(&store->growing);
        for (size_t v = 0; v < evacuation->count; v++)
            release(store, evacuation->victims[v].arena);
        pthread_mutex_unlock(&store->growing);
        any = any || evacuation->count;
    }
    free(evacuation);
    return any;
}
