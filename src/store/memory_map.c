/* A picture of a card's memory. The gaps between its arenas are left out. */
#include <string.h>

#include "store/internal.h"

#define STRETCH_CHUNKS 1024 /* chunks to count for each hold of the lock */

static enum memory_use use_of(const struct alloc *alloc, uint64_t chunk)
{
    if (!alloc_chunk_taken(alloc, chunk))
        return MEMORY_FREE;
    return alloc->pages[chunk]        ? MEMORY_SMALL
           : alloc->blob_bytes[chunk] ? MEMORY_COMPRESSED
                                      : MEMORY_RAW;
}

struct walk {
    uint64_t chunk;
    /*
     * Each chunk adds `cell_count` to `filled`, and a cell is full at `present`. That divides the
     * chunks evenly with no rounding error.
     */
    uint64_t cell, filled;
    uint64_t present;
};

/*
 * Counts the next chunks, and returns whether there are more. If arenas were added since the walk
 * began, the chunks that no longer fit are left out.
 */
static bool map_stretch(const struct alloc *alloc, struct walk *walk, struct memory_map *map)
{
    uint64_t end = min_u64(walk->chunk + STRETCH_CHUNKS, alloc->chunk_count);
    for (; walk->chunk < end && walk->cell < map->cell_count; walk->chunk++) {
        if (alloc_chunk_taken(alloc, walk->chunk) && !alloc_chunk_used(alloc, walk->chunk))
            continue;
        map->cells[walk->cell].chunks[use_of(alloc, walk->chunk)]++;
        walk->filled += map->cell_count;
        if (walk->filled >= walk->present) {
            walk->filled -= walk->present;
            walk->cell++;
        }
    }
    return walk->chunk < alloc->chunk_count && walk->cell < map->cell_count;
}

void store_map_memory(struct store *store, unsigned card, struct memory_map *map)
{
    const struct alloc *alloc = &store->allocs[card];
    pthread_mutex_lock(&store->lock);
    struct walk walk = {.present = alloc->present_chunks};
    pthread_mutex_unlock(&store->lock);
    memset(map, 0, sizeof *map);
    map->bytes = walk.present * CHUNK_BYTES;
    map->cell_count = min_u64(walk.present, MEMORY_MAP_CELLS);
    for (bool more = true; more;) {
        pthread_mutex_lock(&store->lock);
        more = map_stretch(alloc, &walk, map);
        pthread_mutex_unlock(&store->lock);
    }
}
