/*
 * Finds the pages that may have missed a write through the cache.
 *
 * The kernel puts a write's bytes in its pages and unlocks those before it sends the request. If
 * one is dropped meanwhile, a read can fetch it again before the write is stored, and it would keep
 * the old bytes for good. A fetch that was sent after the write is such a one, whoever made the
 * drop. An earlier fetch is suspect only beside a drop of the daemon's own. Suspecting more would
 * not end, since each suspect is dropped and so fetched again.
 */
#include "daemon/cache_internal.h"
#include "daemon/wire.h"

static void log_event(struct cache *cache, struct page_event event)
{
    struct page_event *slot = &cache->events[cache->event_count++ % LOG_EVENTS];
    if (!slot->drop)
        cache->lost_fetch = max_u64(cache->lost_fetch, slot->number);
    *slot = event;
}

void cache_log_drop(struct cache *cache, struct range range, uint64_t begun)
{
    log_event(cache, (struct page_event){range, .drop = true, .begun = begun});
    cache->last_drops[range.ino % DROP_BUCKETS] = cache->event_count;
}

void cache_note_fetch(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    struct range range = {handle->ino, offset, length};
    pthread_mutex_lock(&cache->lock);
    *fs_cache_state(handle->inode) |= STATE_FETCHED;
    log_event(cache, (struct page_event){range, .number = wire_request()->number});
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

static bool is_dropping(const struct dropper *dropper, struct range write)
{
    return dropper->dropping && touches(write, dropper->dropping->range);
}

static bool may_have_been_dropped(const struct cache *cache, struct range write, uint64_t since)
{
    if (is_dropping(&cache->keeper, write) || is_dropping(&cache->mender, write))
        return true;
    if (cache->last_drops[write.ino % DROP_BUCKETS] <= since)
        return false;
    uint64_t count = cache->event_count;
    bool found = count - since > LOG_EVENTS;
    for (; !found && since < count; since++) {
        const struct page_event *event = &cache->events[since % LOG_EVENTS];
        found = event->drop && touches(write, event->range);
    }
    return found;
}

struct suspects cache_find_suspects(const struct cache *cache, const struct cache_write *record)
{
    struct range write = record->range;
    uint64_t end = write.offset + write.length, since = record->since, count = cache->event_count;
    bool dropped = may_have_been_dropped(cache, write, since);
    struct suspects found = {.start = end, .end = write.offset};
    if (count - since > LOG_EVENTS) {
        if (dropped || cache->lost_fetch > record->number)
            found = (struct suspects){.start = write.offset, .end = end};
        since = count - LOG_EVENTS;
    }
    /* A last page that was dropped again is likely to be locked, and not worth the wait. */
    struct range last_byte = {write.ino, end - 1, 1};
    uint64_t last_page_gone = 0;
    while (count-- > since) {
        const struct page_event *event = &cache->events[count % LOG_EVENTS];
        if (event->drop && touches(last_byte, event->range))
            last_page_gone = max_u64(last_page_gone, event->begun);
        bool later = !event->drop && event->number > record->number;
        if (event->drop || !(later || dropped) || !touches(write, event->range))
            continue;
        uint64_t limit = count < last_page_gone ? round_down(end - 1, PAGE_BYTES) : end;
        uint64_t from = max_u64(write.offset, event->range.offset);
        uint64_t to = min_u64(limit, event->range.offset + event->range.length);
        if (from >= to)
            continue;
        found.start = min_u64(found.start, from);
        found.end = max_u64(found.end, to);
        found.end_unlocked |= to == end && later;
    }
    return found;
}
