#include "store/evacuation.h"

#include <stdlib.h>

#include "base/trace.h"
#include "store/reduction.h"

#define ARENA_CHUNKS (DEVICE_MOST_ARENA_BYTES / CHUNK_BYTES)

struct evacuation {
    struct alloc *alloc;
    size_t count;
    struct victim {
        struct device_range arena;
        uint64_t load;
        /* Chunk numbers; ALLOC_NONE for a chunk that is not in use. */
        uint64_t destinations[ARENA_CHUNKS];
    } victims[EVACUATION_ARENAS];
};

bool evacuation_allowed(struct store *store, struct device_range arena)
{
    if (!device_poisoned(store->device, arena.address, arena.bytes))
        return true;
    for (uint64_t at = arena.address; at < arena.address + arena.bytes; at += CHUNK_BYTES)
        if (alloc_chunk_used(alloc_at(store, at), alloc_chunk_of(at)) &&
            device_poisoned(store->device, at, CHUNK_BYTES))
            return false;
    return true;
}

static void choose_victims(struct store *store, struct evacuation *evacuation,
                           evacuation_choice *choose)
{
    struct device_range arenas[EVACUATION_ARENAS];
    evacuation->count = choose(store, evacuation->alloc->card, arenas);
    for (size_t v = 0; v < evacuation->count; v++) {
        evacuation->victims[v].arena = arenas[v];
        evacuation->victims[v].load = alloc_arena_load(evacuation->alloc, arenas[v]);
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

static void move_chunks(struct store *store, struct evacuation *evacuation,
                        evacuation_choice *choose)
{
    store_lock_moves(store);
    pthread_mutex_lock(&store->lock);
    choose_victims(store, evacuation, choose);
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

static void release(struct store *store, struct device_range wanted)
{
    unsigned card = device_card_of(wanted.address);
    struct device_range arena;
    pthread_mutex_lock(&store->growing);
    for (size_t i = 0; device_arena(store->device, card, i, &arena); i++)
        if (arena.address == wanted.address)
            device_release(store->device, card, i);
    pthread_mutex_unlock(&store->growing);
}

uint64_t evacuate(struct store *store, unsigned card, evacuation_choice *choose)
{
    struct evacuation *evacuation = malloc(sizeof *evacuation);
    if (!evacuation)
        return 0;
    evacuation->alloc = &store->allocs[card];
    move_chunks(store, evacuation, choose);
    uint64_t bytes = 0;
    for (size_t v = 0; v < evacuation->count; v++) {
        release(store, evacuation->victims[v].arena);
        bytes += evacuation->victims[v].arena.bytes;
    }
    free(evacuation);
    return bytes;
}
