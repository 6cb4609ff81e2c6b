/*
 * Finds the pages that may have missed a write through the cache.
 *
 * The kernel puts a write's bytes in its pages and unlocks those before it sends the request. If
 * one is dropped meanwhile, a read can fetch it again before the write is stored, and it would keep
 * the old bytes for good. When the write began cannot be seen from here. But a file has one such
 * write at a time, so only the drops and fetches since the last one matter.
 */
#include "daemon/cache_internal.h"
#include "daemon/wire.h"

static void log_event(struct cache *cache, struct page_event event)
{
    cache->events[cache->event_count++ % LOG_EVENTS] = event;
}

void cache_log_drop(struct cache *cache, struct range range)
{
    log_event(cache, (struct page_event){range, .drop = true});
}

void cache_note_fetch(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    const struct wire_request *read = wire_request();
    pthread_mutex_lock(&cache->lock);
    *fs_cache_state(handle->inode) |= STATE_FETCHED;
    log_event(cache, (struct page_event){
                         {handle->ino, offset, length}, read->number, read->thread, .drop = false});
    pthread_mutex_unlock(&cache->lock);
    cache_note_fill(cache, handle, offset, length);
}

/* Whether they have a page in common. `other` may run on for ever. */
static bool touches(struct range write, struct range other)
{
    uint64_t start = round_down(write.offset, PAGE_BYTES);
    uint64_t end = round_up(write.offset + write.length, PAGE_BYTES);
    return other.ino == write.ino && other.offset < end &&
           other.length > sub_or_zero(start, other.offset);
}

static bool was_dropped(const struct cache *cache, struct range write, uint64_t since)
{
    bool found = touches(write, cache->keeper.dropping) || touches(write, cache->mender.dropping);
    for (uint64_t count = cache->event_count; !found && since < count; since++) {
        const struct page_event *event = &cache->events[since % LOG_EVENTS];
        found = event->drop && touches(write, event->range);
    }
    return found;
}

struct suspects cache_take_suspects(struct cache *cache, struct handle *handle, struct range write)
{
    uint64_t end = write.offset + write.length;
    uint64_t since = handle->events_seen, count = cache->event_count;
    uint64_t state = atomic_fetch_and(fs_cache_state(handle->inode), ~STATE_FETCHED);
    struct suspects found = {.start = end, .end = write.offset};
    if (!(state & STATE_FETCHED))
        return found;
    if (count - since > LOG_EVENTS) {
        found = (struct suspects){.start = write.offset, .end = end};
        since = count - LOG_EVENTS;
    }
    bool dropped = found.start < found.end || was_dropped(cache, write, since);
    if (!dropped && !(state & STATE_DISTURBERS))
        return found;

    const struct wire_request *request = wire_request();
    for (; since < count; since++) {
        const struct page_event *event = &cache->events[since % LOG_EVENTS];
        /* Short of a known drop, a thread may keep the pages that it read in order to change. */
        bool spared = !dropped && event->thread && event->thread == request->thread;
        if (event->drop || spared || !touches(write, event->range))
            continue;
        uint64_t to = min_u64(end, event->range.offset + event->range.length);
        found.start = min_u64(found.start, max_u64(write.offset, event->range.offset));
        found.end = max_u64(found.end, to);
        found.end_unlocked |= to == end && event->number > request->number;
    }
    return found;
}
