/* Reading a backed file: from the card where it is resident, and otherwise from the folder. */
#include <errno.h>

#include "store/residency/internal.h"

/* Reads of the same file that are under way, or ahead of this one, need room too. */
#define AHEAD_BYTES (4 * MIB)

/* A run of chunks that are not resident, and the state of their file before they were read. */
struct miss {
    struct byte_range range; /* whole chunks, but for the end of the file */
    uint64_t changes;
};

/* The end of the run of chunks from `offset` on that are all `resident`, or all not; up to `end`.
 */
static uint64_t run_end(const struct store_cache *cache, uint64_t offset, uint64_t end,
                        bool resident)
{
    struct map_cursor cursor = {.map = &cache->chunks.map};
    struct slot slot;
    uint64_t index = offset / CHUNK_BYTES, last = div_up(end, CHUNK_BYTES);
    if (!resident)
        index = min_u64(map_next(&cursor, index, &slot), last);
    while (resident && index < last && map_next(&cursor, index, &slot) == index)
        index++;
    return clamp_u64(index * CHUNK_BYTES, offset, end);
}

/* The caller holds the cache's lock. */
static struct miss find_miss(const struct store_cache *cache, uint64_t offset, uint64_t end)
{
    uint64_t start = round_down(offset, CHUNK_BYTES);
    end = run_end(cache, offset, min_u64(end, start + HOST_BUFFER_BYTES), false);
    return (struct miss){{start, clamp_u64(cache->size, start, round_up(end, CHUNK_BYTES))},
                         cache->changes};
}

/* Adds one chunk, unless it is resident. The caller holds store->layout and the cache's lock. */
static int insert_chunk(struct store *store, struct store_cache *cache, struct byte_range range,
                        const char *bytes, uint64_t use, struct device_wait *wait)
{
    struct piece piece = piece_at(range.start, range.end - range.start);
    uint64_t address;
    if (map_get(&cache->chunks.map, piece.index).placement)
        return 0;
    int status =
        chunk_place_exactly(store, &cache->chunks, piece, range.end - range.start, &address);
    if (status)
        return status;
    struct slot slot = map_get(&cache->chunks.map, piece.index);
    cache_add_slot(store, cache, piece.index, slot);
    *use_of(store, slot.placement) = use;
    cache->fetched += piece.end;
    device_upload(store->device, address, bytes, piece.end, wait);
    return 0;
}

/*
 * Makes the bytes of a miss resident, unless the file has changed since they were read. `*done`
 * says how many are dealt with. Fails with -ENOSPC, or with -EIO if the device does.
 */
static int insert(struct store *store, struct store_cache *cache, struct miss miss,
                  const char *bytes, uint64_t use, uint64_t *done)
{
    struct device_wait wait = {0};
    int status = 0;
    store_lock_layout_shared(store);
    pthread_rwlock_wrlock(&cache->lock);
    while (!status && cache->changes == miss.changes && miss.range.start + *done < miss.range.end) {
        status = insert_chunk(store, cache,
                              (struct byte_range){miss.range.start + *done, miss.range.end},
                              bytes + *done, use, &wait);
        *done += status ? 0 : CHUNK_BYTES;
    }
    pthread_rwlock_unlock(&cache->lock);
    store_unlock_layout(store);
    if (!device_wait(store->device, &wait))
        return status;
    pthread_mutex_lock(&store->lock);
    store->residency.has_damage = true;
    residency_poke(store);
    pthread_mutex_unlock(&store->lock);
    return -EIO;
}

/* A file that is shorter than it was has changed behind the reader's back. */
static int read_origin(struct store_cache *cache, char *data, struct byte_range range,
                       enum origin_use use)
{
    uint64_t length = range.end - range.start;
    ssize_t count = cache->origin->read(
        cache->origin, data, use == ORIGIN_BULK ? round_up(length, ORIGIN_ALIGNMENT) : length,
        range.start, use);
    return count < 0 ? (int)count : (uint64_t)count < length ? -ESTALE : 0;
}

/*
 * A file that fits, but was evicted before its second reading, would never become hot. So its
 * chunks are hot from the start once all of it has been read before.
 */
static uint64_t first_use(struct store *store, const struct store_file *file)
{
    pthread_mutex_lock(&store->lock);
    bool fits = file->size <= residency_card_bytes(store);
    pthread_mutex_unlock(&store->lock);
    return use_now(store, file->pass) | (fits && file->cache->fetched >= file->size ? USE_HOT : 0);
}

/* Reads `wanted`, which lies within the miss, to the target. */
static int serve_miss(struct store *store, const struct store_file *file, struct miss miss,
                      struct byte_range wanted, struct store_target target, bool stays,
                      struct device_wait *wait)
{
    store->residency.misses += div_up(wanted.end, CHUNK_BYTES) - wanted.start / CHUNK_BYTES;
    if (!stays && target.data)
        return read_origin(file->cache, target.data, wanted, ORIGIN_PASS);
    char *buffer = buffer_get(store);
    if (!buffer)
        return -ENOMEM;
    int status = read_origin(file->cache, buffer, miss.range, stays ? ORIGIN_CACHE : ORIGIN_PASS);
    if (!status && stays)
        insert(store, file->cache, miss, buffer, first_use(store, file), &(uint64_t){0});
    if (!status)
        buffer_deliver(store, target, buffer + (wanted.start - miss.range.start),
                       wanted.end - wanted.start, wait);
    buffer_put(store, buffer);
    return status;
}

static bool may_use_card(struct store *store)
{
    bool lost = device_lost(store->device);
    if (lost) {
        pthread_mutex_lock(&store->lock);
        if (!store->residency.adjust_at)
            residency_poke(store);
        pthread_mutex_unlock(&store->lock);
    }
    return !lost;
}

static bool has_card_memory(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool has = residency_card_bytes(store) > store->exports.usage.bytes;
    pthread_mutex_unlock(&store->lock);
    return has;
}

int cache_read_to(struct store *store, const struct store_file *file, struct byte_range range,
                  struct store_target target, struct device_wait *wait)
{
    struct store_cache *cache = file->cache;
    if (!may_use_card(store)) {
        store->residency.misses += div_up(range.end, CHUNK_BYTES) - range.start / CHUNK_BYTES;
        return target.data ? read_origin(cache, target.data, range, ORIGIN_PASS) : -EIO;
    }
    int status = 0;
    for (uint64_t at = range.start; !status && at < range.end;) {
        store_lock_layout_shared(store);
        pthread_rwlock_rdlock(&cache->lock);
        struct byte_range hit = {at, run_end(cache, at, range.end, true)};
        if (hit.start < hit.end)
            read_chunks(store, &cache->chunks, hit, target_after(target, at - range.start),
                        file->pass, wait);
        struct miss miss =
            hit.end < range.end ? find_miss(cache, hit.end, range.end) : (struct miss){0};
        pthread_rwlock_unlock(&cache->lock);
        store_unlock_layout(store);
        if (hit.end == range.end)
            break;
        struct byte_range wanted = {hit.end, min_u64(range.end, miss.range.end)};
        status = wanted.start < wanted.end
                     ? serve_miss(store, file, miss, wanted,
                                  target_after(target, wanted.start - range.start),
                                  has_card_memory(store), wait)
                     : -ESTALE;
        at = wanted.end;
    }
    return status;
}

/* Finds the first miss in the range. It is empty if there is none. */
static struct miss next_miss(struct store *store, struct store_cache *cache,
                             struct byte_range range)
{
    store_lock_layout_shared(store);
    pthread_rwlock_rdlock(&cache->lock);
    range.start = run_end(cache, range.start, range.end, true);
    struct miss miss =
        range.start < range.end ? find_miss(cache, range.start, range.end) : (struct miss){0};
    pthread_rwlock_unlock(&cache->lock);
    store_unlock_layout(store);
    return miss;
}

void store_expect_read(struct store *store, const struct store_file *file, uint64_t offset,
                       uint64_t length)
{
    uint64_t absent = store_absent_bytes(file);
    if (!absent || offset >= file->size)
        return;
    struct miss miss = next_miss(store, file->cache,
                                 (struct byte_range){offset, min_u64(file->size, offset + length)});
    if (miss.range.start < miss.range.end)
        store_expect(store, min_u64(length + AHEAD_BYTES, round_up(absent, CHUNK_BYTES)));
}

/* Other threads may take the room first, so this tries for as long as any can be made. */
static int insert_evicting(struct store *store, const struct store_file *file, struct miss miss,
                           const char *bytes, uint64_t below)
{
    uint64_t done = 0;
    for (unsigned idle = 0; idle < 2 * HOST_BUFFERS;) {
        uint64_t before = done;
        int status =
            insert(store, file->cache, miss, bytes, use_now(store, file->pass) | USE_HOT, &done);
        if (status != -ENOSPC)
            return status;
        store_lock_reclaim(store);
        status = evict(store, (struct eviction){CHUNK_BYTES, .below = below});
        store_unlock_reclaim(store);
        if (status)
            break;
        idle = done > before ? 0 : idle + 1;
    }
    return -ENOSPC;
}

int cache_fetch(struct store *store, const struct store_file *file, struct byte_range range,
                uint64_t below)
{
    int status = may_use_card(store) ? 0 : -EIO;
    char *buffer = NULL;
    while (!status) {
        struct miss miss = next_miss(store, file->cache, range);
        if (miss.range.start >= miss.range.end)
            break;
        range.start = miss.range.end;
        store->residency.misses += div_up(miss.range.end - miss.range.start, CHUNK_BYTES);
        buffer = buffer ? buffer : buffer_get(store);
        status = buffer ? read_origin(file->cache, buffer, miss.range, ORIGIN_BULK) : -ENOMEM;
        if (!status)
            status = insert_evicting(store, file, miss, buffer, below);
    }
    if (buffer)
        buffer_put(store, buffer);
    return status;
}
