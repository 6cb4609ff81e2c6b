/* The life of caches, and removing chunks from them. */
#include <errno.h>
#include <stdlib.h>

#include "base/sync.h"
#include "store/residency/internal.h"

/* The most chunks to evict for each hold of the exclusive locks. */
#define STEP_CHUNKS 16384

/* The caller holds store->lock. */
static void count_bytes(struct store *store, struct store_cache *cache, int64_t bytes)
{
    cache->bytes += (uint64_t)bytes;
    store->residency.cached_bytes += (uint64_t)bytes;
    store->residency.kept_bytes += cache->kept ? (uint64_t)bytes : 0;
}

void cache_add_slot(struct store *store, struct store_cache *cache, uint64_t index,
                    struct slot slot)
{
    pthread_mutex_lock(&store->lock);
    *cache_slot_of(store, slot.placement) = (struct cache_slot){cache, index};
    count_bytes(store, cache, slot.stored);
    pthread_mutex_unlock(&store->lock);
}

static void forget_slot(struct store *store, struct store_cache *cache, struct slot slot)
{
    pthread_mutex_lock(&store->lock);
    cache_slot_of(store, slot.placement)->cache = NULL;
    count_bytes(store, cache, -(int64_t)slot.stored);
    pthread_mutex_unlock(&store->lock);
}

/* A cache's map is never shared, so emptying a slot needs no memory. */
bool cache_set_slot(struct store *store, struct store_cache *cache, uint64_t index,
                    struct slot slot)
{
    struct slot old = map_get(&cache->chunks.map, index);
    if (old.placement)
        forget_slot(store, cache, old);
    if (chunk_set(store, &cache->chunks, index, slot))
        return false;
    if (slot.placement)
        cache_add_slot(store, cache, index, slot);
    return true;
}

void cache_put(struct store *store, struct store_cache *cache)
{
    if (!cache || --cache->references)
        return;
    struct map_cursor cursor = {.map = &cache->chunks.map};
    struct slot slot;
    store_lock_layout_shared(store);
    for (uint64_t index = 0; (index = map_next(&cursor, index, &slot)) != MAP_END; index++)
        forget_slot(store, cache, slot);
    map_release(store, &cache->chunks.map);
    pthread_mutex_lock(&store->lock);
    *(cache->previous ? &cache->previous->next : &store->residency.caches) = cache->next;
    if (cache->next)
        cache->next->previous = cache->previous;
    pthread_mutex_unlock(&store->lock);
    store_unlock_layout(store);
    pthread_rwlock_destroy(&cache->lock);
    free(cache);
}

int store_cache_renew(struct store *store, struct store_file *file, struct store_origin *origin,
                      uint64_t name, uint64_t size)
{
    if (file->cache)
        store_cache_keep(store, file, false);
    cache_put(store, file->cache);
    file->size = size;
    file->version++;
    struct store_cache *cache = file->cache = malloc(sizeof *cache);
    if (!cache)
        return -ENOMEM;
    *cache = (struct store_cache){origin, name, .references = 1, .size = size,
                                  .chunks = {.size = STORE_MAX_FILE_BYTES,
                                             .owner = file->owner,
                                             .other_writers = file->other_writers}};
    sync_rwlock_init(&cache->lock);
    store_lock_layout_shared(store); /* which keeps the check out */
    pthread_mutex_lock(&store->lock);
    cache->next = store->residency.caches;
    if (cache->next)
        cache->next->previous = cache;
    store->residency.caches = cache;
    pthread_mutex_unlock(&store->lock);
    store_unlock_layout(store);
    return 0;
}

static uint64_t next_resident(struct store *store, struct store_cache *cache, uint64_t index)
{
    struct slot slot;
    store_lock_layout_shared(store);
    pthread_rwlock_rdlock(&cache->lock);
    index = map_next(&(struct map_cursor){.map = &cache->chunks.map}, index, &slot);
    pthread_rwlock_unlock(&cache->lock);
    store_unlock_layout(store);
    return index;
}

static bool is_mapped(struct store *store, struct slot slot)
{
    pthread_mutex_lock(&store->lock);
    bool mapped = exports_have_holders(store, placement_of(store, slot.placement));
    pthread_mutex_unlock(&store->lock);
    return mapped;
}

static void remove_chunks(struct store *store, struct store_cache *cache, uint64_t first,
                          uint64_t end, bool mapped_too)
{
    while ((first = next_resident(store, cache, first)) < end) {
        struct slot slot;
        store_lock_moves(store);
        for (unsigned i = 0;
             i < STEP_CHUNKS && (first = map_next(&(struct map_cursor){.map = &cache->chunks.map},
                                                  first, &slot)) < end;
             i++, first++)
            if (mapped_too || !is_mapped(store, slot))
                cache_set_slot(store, cache, first, (struct slot){0});
        store_unlock_moves(store);
    }
}

void store_cache_drop(struct store *store, struct store_file *file, struct byte_range range,
                      uint64_t size)
{
    struct store_cache *cache = file->cache;
    uint64_t before = file->size;
    file->size = size;
    file->version++;
    if (!cache)
        return;
    /* From here on, no read that began before the change puts its bytes in the cache. */
    pthread_rwlock_wrlock(&cache->lock);
    cache->changes++;
    cache->size = size;
    pthread_rwlock_unlock(&cache->lock);
    if (range.start < range.end)
        remove_chunks(store, cache, range.start / CHUNK_BYTES, div_up(range.end, CHUNK_BYTES),
                      true);
    if (size != before)
        remove_chunks(store, cache, min_u64(before, size) / CHUNK_BYTES, MAP_END, true);
}

void store_cache_evict(struct store *store, const struct store_file *file)
{
    remove_chunks(store, file->cache, 0, MAP_END, false);
    file->cache->fetched = 0;
    store_tidy_exports(store);
}

void store_cache_keep(struct store *store, const struct store_file *file, bool kept)
{
    struct store_cache *cache = file->cache;
    pthread_mutex_lock(&store->lock);
    int64_t bytes = (int64_t)cache->bytes;
    store->residency.kept_bytes += (uint64_t)(bytes * (kept - cache->kept));
    cache->kept = kept;
    pthread_mutex_unlock(&store->lock);
    store->residency.stuck_until = 0;
}

void store_cache_use(struct store *store, const struct store_file *file, uint64_t most)
{
    if (file->size && file->size <= most && !store_absent_bytes(file))
        use_promote(store, file);
}

uint64_t store_cached_bytes(const struct store_file *file)
{
    return file->cache ? file->cache->bytes : 0;
}

uint64_t store_absent_bytes(const struct store_file *file)
{
    return file->cache ? sub_or_zero(file->size, file->cache->bytes) : 0;
}
