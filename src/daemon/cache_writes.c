/* Keeps the page cache right beside writes that it missed, or that were not stored. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/cache_internal.h"
#include "daemon/ops.h"
#include "util/sync.h"

/* How long to wait for the drop of a page that may be locked. A suspect is seldom wrong. */
#define REFUSED_PAGE_TIME (10 * MILLISECOND)
#define SUSPECT_PAGE_TIME MILLISECOND

/*
 * Unanswered asynchronous writes use up the kernel's background requests. If they took all, a
 * read-ahead would wait for one while it holds the very pages that are to be dropped.
 */
#define MAX_UNANSWERED (MAX_BACKGROUND / 2)

/*
 * These two are called under the lock. A write to swap must not need memory, so the heap serves
 * only when drops of answered writes have piled up, which takes a file with cached pages.
 */
static struct cache_write *take_record(struct cache *cache)
{
    struct cache_write *write = cache->spare;
    if (!write)
        return calloc(1, sizeof *write);
    cache->spare = write->next;
    return write;
}

static void return_record(struct cache *cache, struct cache_write *write)
{
    if (!write->stocked) {
        free(write);
        return;
    }
    write->next = cache->spare;
    cache->spare = write;
}

void cache_stock_records(struct cache *cache)
{
    for (size_t i = 0; i < STOCK_WRITES; i++) {
        cache->stock[i].stocked = true;
        return_record(cache, &cache->stock[i]);
    }
}

/* Under the lock. A record that is first on `list`, if there is one. NULL without memory. */
static struct cache_write *enlist(struct cache *cache, struct cache_write **list,
                                  struct inode *inode, uint64_t offset, uint64_t length)
{
    struct cache_write *write = take_record(cache);
    if (!write)
        return NULL;
    *write = (struct cache_write){.next = list ? *list : NULL,
                                  .link = list,
                                  .inode = inode,
                                  .range = {fs_ino(inode), offset, length},
                                  .stocked = write->stocked};
    if (write->next)
        write->next->link = &write->next;
    if (list)
        *list = write;
    return write;
}

struct cache_write *cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                                      uint64_t length)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_write *write = enlist(cache, &cache->unsettled, handle->inode, offset, length);
    pthread_mutex_unlock(&cache->lock);
    return write;
}

/* Under the lock. Takes it off its list, if it is on one. */
static void settle(struct cache_write *write)
{
    if (!write->link)
        return;
    *write->link = write->next;
    if (write->next)
        write->next->link = write->link;
    write->link = NULL;
}

/* Under the lock. The drops that are queued together are made last first. */
static void queue_drop(struct dropper *dropper, struct cache_write *write)
{
    dropper->cache->unanswered += write->answer.req != NULL;
    write->next_drop = dropper->drops;
    dropper->drops = write;
    pthread_cond_signal(&dropper->work);
}

static bool has_pages(struct cache_write *write)
{
    return *fs_cache_state(write->inode) & STATE_HAS_PAGES;
}

static void reply_written(fuse_req_t req, ssize_t result)
{
    reply_count(req, result);
}

void cache_end_write(struct cache *cache, struct cache_write *write, uint64_t changed,
                     fuse_req_t req, ssize_t result)
{
    bool drop = changed && has_pages(write);
    pthread_mutex_lock(&cache->lock);
    drop = drop && !cache->stopped;
    bool later = drop && cache->unanswered < MAX_UNANSWERED;
    if (later)
        write->answer = (struct cache_answer){req, result, reply_written};
    else
        settle(write);
    if (drop) {
        write->range.length = changed;
        queue_drop(&cache->keeper, write);
    } else {
        return_record(cache, write);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply_count(req, result);
}

void cache_end_writes(struct cache *cache, struct cache_write *const *writes, size_t count,
                      struct cache_answer answer)
{
    bool later = count && has_pages(writes[0]);
    pthread_mutex_lock(&cache->lock);
    later = later && !cache->stopped;
    if (later)
        writes[0]->answer = answer;
    for (size_t i = 0; i < count; i++) {
        if (later) {
            queue_drop(&cache->keeper, writes[i]);
        } else {
            settle(writes[i]);
            return_record(cache, writes[i]);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        answer.reply(answer.req, answer.result);
}

/*
 * Under the lock. With `refused`, an open that comes before the drop has the kernel empty its
 * cache. NULL without memory, or once the threads are stopped.
 */
static struct cache_write *record_drop(struct cache *cache, struct inode *inode, uint64_t offset,
                                       uint64_t length, bool refused)
{
    if (refused)
        cache->any_refused = true;
    return cache->stopped ? NULL
                          : enlist(cache, refused ? &cache->refused : NULL, inode, offset, length);
}

void cache_drop_refused_pages(struct cache *cache, struct inode *inode)
{
    struct cache_write *drop = record_drop(cache, inode, 0, UINT64_MAX, true);
    if (drop)
        queue_drop(&cache->keeper, drop);
}

/* Under the lock. */
static void drop_and_wait(struct cache *cache, struct inode *inode, uint64_t start, uint64_t end,
                          bool refused, uint64_t time)
{
    struct cache_write *drop =
        start < end ? record_drop(cache, inode, start, end - start, refused) : NULL;
    if (!drop)
        return;
    queue_drop(&cache->mender, drop);
    uint64_t round = cache->mender.rounds_begun + 1, deadline = clock_now() + time;
    while (cache->mender.rounds_ended < round &&
           sync_cond_wait_until(&cache->evicted, &cache->lock, deadline))
        continue;
}

/* The kernel may keep the last page locked until the reply, so that one comes last, and briefly. */
void cache_end_cached_write(struct cache *cache, struct cache_write *write, struct handle *handle,
                            uint64_t stored)
{
    struct inode *inode = handle->inode;
    uint64_t start = write->range.offset, end = start + write->range.length;
    uint64_t last = round_down(end - 1, PAGE_BYTES), refused = start + stored;
    pthread_mutex_lock(&cache->lock);
    struct suspects old = cache_take_suspects(cache, handle, write->range);
    drop_and_wait(cache, inode, old.start, min_u64(old.end, last), false, WAIT_TIME);
    drop_and_wait(cache, inode, refused, last, true, WAIT_TIME);
    drop_and_wait(cache, inode, max_u64(old.start, last), old.end, false,
                  old.end_unlocked ? WAIT_TIME : SUSPECT_PAGE_TIME);
    drop_and_wait(cache, inode, max_u64(refused, last), end, true, REFUSED_PAGE_TIME);
    handle->events_seen = cache->event_count;
    settle(write);
    return_record(cache, write);
    pthread_mutex_unlock(&cache->lock);
}

void cache_refuse_pages(struct cache *cache, struct handle *handle)
{
    pthread_mutex_lock(&cache->lock);
    handle->pages_refused = true;
    pthread_mutex_unlock(&cache->lock);
}

bool cache_has_refused_bytes(struct cache *cache, uint64_t ino)
{
    if (!cache->any_refused)
        return false;
    pthread_mutex_lock(&cache->lock);
    const struct cache_write *write = cache->refused;
    while (write && write->range.ino != ino)
        write = write->next;
    pthread_mutex_unlock(&cache->lock);
    return write;
}

void cache_drop_and_reply(struct cache *cache, struct handle *handle, uint64_t offset,
                          uint64_t length, fuse_req_t req, int status)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_write *drop = record_drop(cache, handle->inode, offset, length, false);
    if (drop) {
        drop->answer = (struct cache_answer){req, status, reply_status};
        queue_drop(&cache->keeper, drop);
    } else if (!cache->stopped) {
        status = -ENOMEM;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!drop)
        reply_status(req, status);
}

uint64_t cache_next_writeback(struct cache *cache, struct handle *handle, uint64_t *offset,
                              uint64_t end)
{
    uint64_t stop = end;
    pthread_mutex_lock(&cache->lock);
    for (const struct cache_write *write = cache->unsettled; write;) {
        struct range range = write->range;
        write = write->next;
        if (range.ino != handle->ino || range.offset + range.length <= *offset)
            continue;
        if (range.offset > *offset) {
            stop = min_u64(stop, range.offset);
        } else {
            *offset = range.offset + range.length;
            stop = end;
            write = cache->unsettled;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return sub_or_zero(stop, *offset);
}

void cache_finish_writes(struct dropper *dropper)
{
    struct cache *cache = dropper->cache;
    struct cache_write *write = dropper->drops, *next;
    dropper->rounds_begun++;
    for (dropper->drops = NULL; write; write = next) {
        next = write->next_drop;
        cache_drop_pages(dropper, write->range);
        settle(write);
        if (write->answer.req) {
            cache->unanswered--;
            write->answer.reply(write->answer.req, write->answer.result);
        }
        return_record(cache, write);
    }
    dropper->rounds_ended++;
    pthread_cond_broadcast(&cache->evicted);
}
