/* Recounts what the spill file and the caches keep track of. */
#include <inttypes.h>
#include <stdlib.h>

#include "store/check.h"
#include "store/residency/internal.h"

void check_caches(struct store_check *check)
{
    struct store *store = check->store;
    uint64_t cached = 0, kept = 0, slots = 0;
    for (struct store_cache *cache = store->residency.caches; cache; cache = cache->next) {
        store_check_file(check, &cache->chunks, cache->name);
        struct map_cursor cursor = {.map = &cache->chunks.map};
        struct slot slot;
        uint64_t bytes = 0;
        for (uint64_t i = 0; (i = map_next(&cursor, i, &slot)) != MAP_END; i++, slots++) {
            struct cache_slot back = *cache_slot_of(store, slot.placement);
            if (back.cache != cache || back.index != i)
                check_problem(check, "inode %" PRIu64 ": chunk %" PRIu64 " cannot be evicted",
                              cache->name, i);
            bytes += slot.stored;
        }
        if (bytes != cache->bytes)
            check_problem(check, "inode %" PRIu64 ": miscounts its resident bytes", cache->name);
        cached += bytes;
    }
    pthread_mutex_lock(&store->lock);
    for (const struct store_cache *cache = store->residency.caches; cache; cache = cache->next)
        kept += cache->kept ? cache->bytes : 0;
    for (uint32_t handle = 1; store->residency.settings.backed && handle < store->handle_count;
         handle++)
        slots -= cache_slot_of(store, handle)->cache != NULL;
    if (slots || cached != store->residency.cached_bytes || kept != store->residency.kept_bytes)
        check_problem(check, "the caches are not what is counted");
    pthread_mutex_unlock(&store->lock);
}

/* Marks the placement's block in `cells`, which has a bit for each 4 KiB, and returns its size. */
static uint32_t check_block(struct store_check *check, uint32_t handle, uint16_t *cells)
{
    const struct alloc *alloc = &check->store->residency.spill.alloc;
    const struct placement *placement = placement_of(check->store, handle);
    uint64_t chunk = placement->address / CHUNK_BYTES, offset = placement->address % CHUNK_BYTES;
    bool used = chunk < alloc->chunk_count && alloc_chunk_used(alloc, chunk);
    const struct class_page *page = used ? alloc->pages[chunk] : NULL;
    uint32_t bytes = page ? page->cell_bytes : CHUNK_BYTES;
    uint16_t bit = (uint16_t)(1U << offset / SPILL_BLOCK_BYTES);
    if (!used || bytes < placement->capacity || offset % bytes || cells[chunk] & bit ||
        (page && !(page->taken >> offset / bytes & 1))) {
        check_problem(check, "placement %u: has no block of its own in the spill file", handle);
        return 0;
    }
    cells[chunk] |= bit;
    return bytes;
}

void check_spill(struct store_check *check)
{
    const struct store *store = check->store;
    const struct spill *spill = &store->residency.spill;
    uint16_t *cells = calloc(spill->alloc.chunk_count + 1, sizeof *cells);
    uint64_t bytes = 0, disk_bytes = 0;
    check->out_of_memory = check->out_of_memory || !cells;
    for (uint32_t handle = 1; cells && handle < store->handle_count; handle++) {
        if (placement_of(store, handle)->kind != STORE_SPILLED)
            continue;
        bytes += placement_of(store, handle)->capacity;
        disk_bytes += check_block(check, handle, cells);
    }
    free(cells);
    if (bytes != spill->bytes || disk_bytes != spill->alloc.used_bytes)
        check_problem(check, "the spill file is not what is counted");
}
