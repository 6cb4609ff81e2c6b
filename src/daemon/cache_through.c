/* Ends writes through the page cache, whose pages may have older bytes, or refused ones. */
#include "daemon/cache_internal.h"
#include "daemon/ops.h"
#include "util/sync.h"

/* The kernel may keep a write's last page locked until the reply, so the wait for it is brief. */
#define LOCKED_PAGE_TIME (10 * MILLISECOND)

/* Those before cache_end_cached_write() are called under the lock, and let go of it to wait. */

/* A drop that outlasted its write may have met a page that a later write holds locked. */
static bool may_be_stuck(const struct dropper *dropper)
{
    return dropper->dropping && !dropper->dropping->awaited;
}

/* `patience` is 0 if the write may hold these pages locked. */
static void drop_and_wait(struct cache *cache, struct inode *inode, uint64_t start, uint64_t end,
                          bool refused, uint64_t patience)
{
    struct cache_write *drop =
        start < end ? cache_record_drop(cache, inode, start, end - start, refused) : NULL;
    if (!drop)
        return;
    drop->awaited = &drop;
    cache_queue(patience ? &cache->mender : &cache->keeper, drop);
    uint64_t begun = clock_now(), wait = patience ? WAIT_TIME : LOCKED_PAGE_TIME;
    while (drop) {
        if (sync_cond_wait_until(&cache->progress, &cache->lock, begun + wait))
            continue;
        if (wait >= patience || may_be_stuck(&cache->mender))
            break;
        wait += WAIT_TIME;
    }
    if (drop)
        drop->awaited = NULL;
}

static void drop_wrong_pages(struct cache *cache, const struct cache_write *write, uint64_t stored,
                             uint64_t patience)
{
    struct inode *inode = write->inode;
    struct suspects old = write->suspects;
    uint64_t refused = write->range.offset + stored;
    uint64_t end = write->range.offset + write->range.length;
    uint64_t last = round_down(end - 1, PAGE_BYTES);
    drop_and_wait(cache, inode, old.start, min_u64(old.end, last), false, patience);
    drop_and_wait(cache, inode, refused, last, true, patience);
    drop_and_wait(cache, inode, max_u64(old.start, last), old.end, false,
                  old.end_unlocked ? patience : 0);
    drop_and_wait(cache, inode, max_u64(refused, last), end, true, 0);
}

void cache_attend(struct dropper *dropper, const struct cache_write *write)
{
    drop_wrong_pages(dropper->cache, write, write->range.length, LONG_WAIT_TIME);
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
        drop_wrong_pages(cache, write, stored, WAIT_TIME);
        cache_retire(cache, write);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply_count(req, result);
}
