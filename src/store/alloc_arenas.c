/* Which of an allocator's chunks exist, as arenas come and go. */
#include "store/alloc.h"

static void set_absent(struct alloc *alloc, uint64_t chunk, bool absent)
{
    uint64_t bit = (uint64_t)1 << chunk % 64, value = absent ? bit : 0;
    alloc->absent[chunk / 64] = (alloc->absent[chunk / 64] & ~bit) | value;
    alloc->taken[chunk / 64] = (alloc->taken[chunk / 64] & ~bit) | value;
}

void alloc_open_arena(struct alloc *alloc, struct device_range arena)
{
    uint64_t first = alloc_chunk_of(arena.address), end = first + arena.bytes / CHUNK_BYTES;
    for (; alloc->chunk_count < end; alloc->chunk_count++)
        set_absent(alloc, alloc->chunk_count, true);
    for (uint64_t chunk = first; chunk < end; chunk++) {
        if (!alloc_chunk_taken(alloc, chunk) || alloc_chunk_used(alloc, chunk))
            continue;
        set_absent(alloc, chunk, false);
        alloc->present_chunks++;
        alloc->longest_run = ++alloc->free_chunks;
    }
}

void alloc_close_arena(struct alloc *alloc, struct device_range arena)
{
    uint64_t first = alloc_chunk_of(arena.address), end = first + arena.bytes / CHUNK_BYTES;
    for (uint64_t chunk = first; chunk < end; chunk++) {
        if (alloc_chunk_taken(alloc, chunk))
            continue;
        set_absent(alloc, chunk, true);
        alloc->present_chunks--;
        alloc->free_chunks--;
    }
}

uint64_t alloc_arena_load(const struct alloc *alloc, struct device_range arena)
{
    uint64_t chunk = alloc_chunk_of(arena.address), end = chunk + arena.bytes / CHUNK_BYTES;
    uint64_t load = 0;
    for (uint64_t count; chunk < end; chunk += count) {
        count = min_u64(64 - chunk % 64, end - chunk);
        uint64_t used = alloc->taken[chunk / 64] & ~alloc->absent[chunk / 64];
        load += (uint64_t)__builtin_popcountll(used >> chunk % 64 << (64 - count));
    }
    return load;
}

uint64_t alloc_take_destination(struct alloc *alloc, uint64_t after)
{
    uint64_t most = alloc->limit->most;
    alloc->limit->most = UINT64_MAX;
    uint64_t chunk = alloc_take_chunk(alloc, (struct alloc_hint){after, 1});
    alloc->limit->most = most;
    return chunk;
}

void alloc_move_chunk(struct alloc *alloc, uint64_t from, uint64_t to)
{
    alloc->pages[to] = alloc->pages[from];
    alloc->blob_bytes[to] = alloc->blob_bytes[from];
    if (alloc->pages[to])
        alloc->pages[to]->chunk = to;
    alloc->pages[from] = NULL;
    alloc->blob_bytes[from] = 0;
    alloc_give_chunk(alloc, from);
}
