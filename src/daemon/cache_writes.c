/* The records of writes, and keeping the page cache right beside those that passed it by. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/cache_internal.h"
#include "daemon/ops.h"
#include "daemon/wire.h"
#include "util/sync.h"

/*
 * Unanswered asynchronous writes use up the kernel's background requests. If they took all, a
 * read-ahead would wait for one while it holds the very pages that are to be dropped.
 */
#define MAX_UNANSWERED (MAX_BACKGROUND / 2)

/*
 * These two are called under the lock. A write to swap must not need memory, so the heap serves
 * only once the stock is out: when drops have piled up, which takes a file with cached pages, or
 * beside a library's write of hundreds of ranges.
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

/* Under the lock. Whether by one of the first `begun` write-backs. */
static bool is_written_back(const struct cache *cache, struct range range, uint64_t begun)
{
    const struct cache_write *pages = cache->writing_back;
    while (pages &&
           !(pages->number < begun && pages->range.ino == range.ino &&
             ranges_overlap(pages->range.offset, pages->range.length, range.offset, range.length)))
        pages = pages->next;
    return pages;
}

struct cache_write *cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                                      uint64_t length, bool through)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_write *write = enlist(cache, &cache->unsettled, handle->inode, offset, length);
    if (write) {
        write->through = through;
        write->number = wire_request()->number;
        write->since = handle->events_seen;
    }

    /* A write-back that did not see this write must not land on top of it. */
    uint64_t deadline = cache->writing_back ? clock_now() + LONG_WAIT_TIME : 0;
    uint64_t begun = cache->write_backs;
    while (write && is_written_back(cache, write->range, begun) &&
           sync_cond_wait_until(&cache->progress, &cache->lock, deadline))
        continue;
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

void cache_queue(struct dropper *dropper, struct cache_write *write)
{
    struct cache *cache = dropper->cache;
    cache->unanswered += dropper == &cache->keeper && write->answer.req;
    write->next_drop = dropper->drops;
    dropper->drops = write;
    pthread_cond_signal(&dropper->work);
}

void cache_retire(struct cache *cache, struct cache_write *write)
{
    settle(write);
    if (write->awaited) {
        *write->awaited = NULL;
        pthread_cond_broadcast(&cache->progress);
    }
    if (write->answer.req)
        write->answer.reply(write->answer.req, write->answer.result);
    return_record(cache, write);
}

static bool has_pages(struct cache_write *write)
{
    return *fs_cache_state(write->inode) & STATE_HAS_PAGES;
}

void cache_reply_written(fuse_req_t req, ssize_t result)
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
        write->answer = (struct cache_answer){req, result, cache_reply_written};
    else
        settle(write);
    if (drop) {
        write->range.length = changed;
        cache_queue(&cache->keeper, write);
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
        if (later)
            cache_queue(&cache->keeper, writes[i]);
        else
            cache_retire(cache, writes[i]);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        answer.reply(answer.req, answer.result);
}

struct cache_write *cache_record_drop(struct cache *cache, struct inode *inode, uint64_t offset,
                                      uint64_t length, bool refused)
{
    if (refused)
        cache->any_refused = true;
    return cache->stopped ? NULL
                          : enlist(cache, refused ? &cache->refused : NULL, inode, offset, length);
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
    struct cache_write *drop = cache_record_drop(cache, handle->inode, offset, length, false);
    if (drop) {
        drop->answer = (struct cache_answer){req, status, reply_status};
        cache_queue(&cache->keeper, drop);
    } else if (!cache->stopped) {
        status = -ENOMEM;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!drop)
        reply_status(req, status);
}

/* Under the lock. The bytes of an unsettled write that cached pages may lack. */
static struct range missed_by_pages(const struct cache *cache, const struct cache_write *write)
{
    if (!write->through)
        return write->range;
    struct suspects old = write->answer.req ? write->suspects : cache_find_suspects(cache, write);
    return old.start < old.end ? (struct range){write->range.ino, old.start, old.end - old.start}
                               : (struct range){0};
}

uint64_t cache_next_writeback(struct cache *cache, struct handle *handle, uint64_t *offset,
                              uint64_t end)
{
    uint64_t stop = end;
    pthread_mutex_lock(&cache->lock);
    for (const struct cache_write *write = cache->unsettled; write;) {
        struct range range =
            write->range.ino == handle->ino ? missed_by_pages(cache, write) : (struct range){0};
        write = write->next;
        if (range.offset + range.length <= *offset)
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

struct cache_write *cache_begin_write_back(struct cache *cache, struct handle *handle,
                                           uint64_t offset, uint64_t length)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_write *pages = enlist(cache, &cache->writing_back, handle->inode, offset, length);
    if (pages)
        pages->number = cache->write_backs++;
    pthread_mutex_unlock(&cache->lock);
    return pages;
}

void cache_end_write_back(struct cache *cache, struct cache_write *pages)
{
    if (!pages)
        return;
    pthread_mutex_lock(&cache->lock);
    cache_retire(cache, pages);
    pthread_cond_broadcast(&cache->progress);
    pthread_mutex_unlock(&cache->lock);
}
