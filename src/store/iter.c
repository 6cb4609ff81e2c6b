/* Walking a file's chunks. */
#include "store/residency/internal.h"

void store_iter_init(struct store_iter *iter, struct store *store, const struct store_file *file,
                     uint64_t first_index)
{
    *iter = (struct store_iter){
        .store = store, .file = file, .cursor.map = &file->map, .next = first_index};
    /* Freezing a map that has no node adds a reference to its one placement. */
    iter->own_references = file->frozen && !file->map.height && !file->cache ? 2 : 1;
}

/* A cache may have changed since the last step, so the cursor starts afresh. Returns as map_next().
 */
static uint64_t lock_cache(struct store_iter *iter, struct slot *slot)
{
    struct store_cache *cache = iter->file->cache;
    pthread_rwlock_rdlock(&cache->lock);
    iter->cursor = (struct map_cursor){.map = &cache->chunks.map};
    return map_next(&iter->cursor, iter->next, slot);
}

/* Like map_next(), for a chunk that is not resident, which is a slot with no placement. */
static uint64_t next_absent(const struct store_iter *iter, struct slot *slot)
{
    uint64_t rest = sub_or_zero(iter->file->size, iter->next * CHUNK_BYTES);
    *slot = (struct slot){.stored = min_u64(rest, CHUNK_BYTES) & INT32_MAX};
    return rest ? iter->next : MAP_END;
}

static uint64_t next_backed(struct store_iter *iter, struct slot *slot)
{
    uint64_t index = lock_cache(iter, slot);
    pthread_rwlock_unlock(&iter->file->cache->lock);
    if (index != iter->next && !iter->skips_backed)
        return next_absent(iter, slot);
    return index < div_up(iter->file->size, CHUNK_BYTES) ? index : MAP_END;
}

bool store_iter_next(struct store_iter *iter, struct store_chunk *chunk)
{
    struct slot slot;
    uint64_t index = iter->file->generator ? next_absent(iter, &slot)
                     : iter->file->cache   ? next_backed(iter, &slot)
                                           : map_next(&iter->cursor, iter->next, &slot);
    if (index == MAP_END)
        return false;
    iter->next = index + 1;
    if (!slot.placement) {
        *chunk = (struct store_chunk){index, STORE_BACKED, .stored = slot.stored};
        return true;
    }
    struct store *store = iter->store;
    uint32_t handle = placement_resolve(store, slot.placement);
    const struct placement *placement = placement_of(store, handle);
    chunk->index = index;
    chunk->kind = placement->kind;
    chunk->address = chunk->kind == STORE_SPILLED ? 0 : placement->address;
    if (chunk->kind == STORE_LZ4)
        chunk->blob = blob_of(store, handle);
    chunk->stored = slot.stored;
    chunk->capacity = placement->capacity;
    chunk->reserved = slot.reserved;
    chunk->shared = placement_of(store, slot.placement)->references > iter->own_references ||
                    (store->reduction &&
                     detail_of(store, handle)->duplicates + (placement->references > 0) > 1);
    if (iter->reads && store->residency.pages && chunk->kind != STORE_SPILLED) {
        use_record(store, use_handle(store, slot.placement), use_now(store, iter->file->pass));
        store->residency.hits++;
    }
    return true;
}

uint32_t store_iter_skip_extent(struct store_iter *iter, uint64_t address, uint32_t most)
{
    struct store *store = iter->store;
    bool records = iter->reads && store->residency.pages;
    uint64_t now = records ? use_now(store, iter->file->pass) : 0;
    uint32_t count = 0;
    if (iter->file->cache)
        lock_cache(iter, &(struct slot){0});
    for (; count < most; count++, address += CHUNK_BYTES) {
        struct slot slot = map_peek(&iter->cursor, iter->next + count);
        if (!slot.placement || slot.stored != CHUNK_BYTES)
            break;
        const struct placement *placement = placement_of(store, slot.placement);
        if (placement->kind != STORE_RAW || placement->address != address)
            break;
        if (records)
            use_record(store, slot.placement, now);
    }
    if (iter->file->cache)
        pthread_rwlock_unlock(&iter->file->cache->lock);
    if (records)
        store->residency.hits += count;
    iter->next += count;
    return count;
}

struct device_range store_extent(struct store *store, const struct store_file *file,
                                 uint64_t offset, uint64_t most)
{
    struct store_iter iter;
    struct store_chunk chunk;
    uint64_t first = offset / CHUNK_BYTES, skipped = offset % CHUNK_BYTES, start = 0, bytes = 0;
    store_iter_init(&iter, store, file, first);
    while (bytes < skipped + most && store_iter_next(&iter, &chunk)) {
        start = bytes ? start : chunk.address;
        if (chunk.index != first + bytes / CHUNK_BYTES || chunk.kind != STORE_RAW ||
            chunk.stored != CHUNK_BYTES || chunk.address != start + bytes)
            break;
        bytes += CHUNK_BYTES;
        bytes += (uint64_t)store_iter_skip_extent(&iter, start + bytes, MAP_FANOUT) * CHUNK_BYTES;
    }
    bytes = min_u64(bytes, bytes ? device_slab_rest(store->device, start) : 0);
    return (struct device_range){start + skipped, min_u64(sub_or_zero(bytes, skipped), most)};
}
