/*
 * Finds the pages that may have missed a write through the cache.
 *
 * The kernel puts a write's bytes in its pages and unlocks those before it sends the request. If
 * one is dropped meanwhile, by the daemon or by the kernel, a read can fetch it again before the
 * write is stored, and it would keep the old bytes for good. Not every drop can be seen from here,
 * but every fetch can. A file has one such write at a time, so the fetches that matter are those
 * since the last.
 */
#include "daemon/cache_internal.h"
#include "daemon/wire.h"

void cache_note_fetch(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    const struct wire_request *request = wire_request();
    pthread_mutex_lock(&cache->lock);
    *fs_cache_state(handle->inode) |= STATE_FETCHED;
    cache->fetches[cache->fetch_count++ % LOG_FETCHES] =
        (struct fetch){{handle->ino, offset, length}, request->number, request->thread};
    pthread_mutex_unlock(&cache->lock);
    cache_note_fill(cache, handle, offset, length);
}

struct suspects cache_take_suspects(struct cache *cache, struct handle *handle, uint64_t start,
                                    uint64_t end)
{
    struct suspects found = {.start = end, .end = start};
    uint64_t since = handle->fetches_seen, count = handle->fetches_seen = cache->fetch_count;
    if (!(atomic_fetch_and(fs_cache_state(handle->inode), ~STATE_FETCHED) & STATE_FETCHED))
        return found;
    if (count - since > LOG_FETCHES) {
        found = (struct suspects){.start = start, .end = end};
        since = count - LOG_FETCHES;
    }
    const struct wire_request *write = wire_request();
    for (; since < count; since++) {
        const struct fetch *fetch = &cache->fetches[since % LOG_FETCHES];
        uint64_t from = max_u64(start, fetch->range.offset);
        uint64_t to = min_u64(end, fetch->range.offset + fetch->range.length);
        /* The writer's own reads are over, and it may well use their pages again. */
        bool own = fetch->thread && fetch->thread == write->thread;
        if (fetch->range.ino != handle->ino || from >= to || own)
            continue;
        found.start = min_u64(found.start, from);
        found.end = max_u64(found.end, to);
        found.end_unlocked |= to == end && fetch->number > write->number;
    }
    return found;
}
