/* Ends writes through the page cache, whose pages may have older bytes, or refused ones. */
#include "daemon/cache_internal.h"
#include "daemon/ops.h"
#include "util/sync.h"

/* The kernel may keep a write's last page locked until the reply, so the wait for it is brief. */
#define LOCKED_PAGE_TIME (10 * MILLISECOND)

/* These three are called under the lock, and let go of it while they wait. */
static void drop_and_wait(struct cache *cache, struct inode *inode, uint64_t start, uint64_t end,
                          bool refused, bool unlocked)
{
    struct cache_write *drop =
        start < end ? cache_record_drop(cache, inode, start, end - start, refused) : NULL;
    if (!drop)
        return;
    drop->awaited = &drop;
    cache_queue(unlocked ? &cache->mender : &cache->keeper, drop);
    uint64_t deadline = clock_now() + (unlocked ? WAIT_TIME : LOCKED_PAGE_TIME);
    while (drop && sync_cond_wait_until(&cache->progress, &cache->lock, deadline))
        continue;
    if (drop)
        drop->awaited = NULL;
}

static void drop_wrong_pages(struct cache *cache, const struct cache_write *write, uint64_t stored)
{
    struct inode *inode = write->inode;
    struct suspects old = write->suspects;
    uint64_t refused = write->range.offset + stored;
    uint64_t end = write->range.offset + write->range.length;
    uint64_t last = round_down(end - 1, PAGE_BYTES);
    drop_and_wait(cache, inode, old.start, min_u64(old.end, last), false, true);
    drop_and_wait(cache, inode, refused, last, true, true);
    drop_and_wait(cache, inode, max_u64(old.start, last), old.end, false, old.end_unlocked);
    drop_and_wait(cache, inode, max_u64(refused, last), end, true, false);
}

void cache_attend(struct dropper *dropper, const struct cache_write *write)
{
    drop_wrong_pages(dropper->cache, write, write->range.length);
}

void cache_end_cached_write(struct cache *cache, struct cache_write *write, struct handle *handle,
                            fuse_req_t req, ssize_t result)
{
    uint64_t stored = result > 0 ? (uint64_t)result : 0;
    pthread_mutex_lock(&cache->lock);
    if (atomic_fetch_and(fs_cache_state(write->inode), ~STATE_FETCHED) & STATE_FETCHED)
        write->suspects = cache_find_suspects(cache, write);
    handle->events_seen = cache->event_count;

    /* Refused writes come in crowds, and often hold their last page: each waits for itself. */
    bool later = write->suspects.start < write->suspects.end && stored == write->range.length &&
                 !cache->stopped;
    if (later) {
        write->answer = (struct cache_answer){req, result, cache_reply_written};
        cache_queue(&cache->attendant, write);
    } else {
        drop_wrong_pages(cache, write, stored);
        cache_retire(cache, write);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply_count(req, result);
}
