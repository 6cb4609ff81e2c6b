/* Keeps the page cache right beside writes that passed it by, or that were not stored. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/cache_internal.h"
#include "daemon/ops.h"
#include "util/sync.h"

#define LOCKED_PAGE_TIME (10 * MILLISECOND)

/*
 * Unanswered asynchronous writes use up the kernel's background requests. If they took all, a
 * read-ahead would wait for one while it holds the very pages that are to be dropped.
 */
#define MAX_UNANSWERED (MAX_BACKGROUND / 2)

/*
 * These two are called under the lock. A write to swap must not need memory, so the heap serves
 * only when drops of answered writes have piled up, which takes a file with cached pages.
 */
static struct direct_write *take_record(struct cache *cache)
{
    struct direct_write *write = cache->spare;
    if (!write)
        return calloc(1, sizeof *write);
    cache->spare = write->next;
    return write;
}

static void return_record(struct cache *cache, struct direct_write *write)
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

/* Under the lock. A record that is first on `list`, or NULL. */
static struct direct_write *enlist(struct cache *cache, struct direct_write **list,
                                   struct inode *inode, uint64_t offset, uint64_t length)
{
    struct direct_write *write = take_record(cache);
    if (!write)
        return NULL;
    *write = (struct direct_write){.next = *list,
                                   .link = list,
                                   .inode = inode,
                                   .range = {fs_ino(inode), offset, length},
                                   .stocked = write->stocked};
    if (write->next)
        write->next->link = &write->next;
    return *list = write;
}

struct direct_write *cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset,
                                       uint64_t length)
{
    pthread_mutex_lock(&cache->lock);
    struct direct_write *write = enlist(cache, &cache->unsettled, handle->inode, offset, length);
    pthread_mutex_unlock(&cache->lock);
    return write;
}

/* Under the lock. */
static void settle(struct direct_write *write)
{
    *write->link = write->next;
    if (write->next)
        write->next->link = write->link;
}

/* Under the lock. The drops that are queued together are made last first. */
static void queue_drop(struct cache *cache, struct direct_write *write)
{
    cache->unanswered += write->answer.req != NULL;
    write->next_drop = cache->drops;
    cache->drops = write;
    pthread_cond_signal(&cache->work);
}

static bool has_pages(struct direct_write *write)
{
    return *fs_cache_state(write->inode) & STATE_HAS_PAGES;
}

static void reply_written(fuse_req_t req, ssize_t result)
{
    reply_count(req, result);
}

void cache_end_write(struct cache *cache, struct direct_write *write, uint64_t changed,
                     fuse_req_t req, ssize_t result)
{
    bool drop = changed && has_pages(write);
    pthread_mutex_lock(&cache->lock);
    drop = drop && !cache->stopped;
    bool later = write->awaited = drop && cache->unanswered < MAX_UNANSWERED;
    if (later)
        write->answer = (struct cache_answer){req, result, reply_written};
    else
        settle(write);
    if (drop) {
        write->range.length = changed;
        queue_drop(cache, write);
    } else {
        return_record(cache, write);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply_count(req, result);
}

void cache_end_writes(struct cache *cache, struct direct_write *const *writes, size_t count,
                      struct cache_answer answer)
{
    bool later = count && has_pages(writes[0]);
    pthread_mutex_lock(&cache->lock);
    later = later && !cache->stopped;
    if (later)
        writes[0]->answer = answer;
    for (size_t i = 0; i < count; i++) {
        writes[i]->awaited = later;
        if (later) {
            queue_drop(cache, writes[i]);
        } else {
            settle(writes[i]);
            return_record(cache, writes[i]);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        answer.reply(answer.req, answer.result);
}

bool cache_queue_refused(struct cache *cache, struct inode *inode, uint64_t offset, uint64_t length,
                         struct cache_answer answer)
{
    struct direct_write *write =
        cache->stopped ? NULL : enlist(cache, &cache->refused, inode, offset, length);
    if (!write)
        return false;
    write->awaited = true;
    write->answer = answer;
    if (!answer.req) /* its caller may open the file before the drop */
        cache->any_refused = true;
    queue_drop(cache, write);
    return true;
}

/* Under the lock. */
static void drop_refused(struct cache *cache, struct inode *inode, uint64_t offset, uint64_t length,
                         uint64_t time)
{
    if (!length || !cache_queue_refused(cache, inode, offset, length, (struct cache_answer){0}))
        return;
    uint64_t round = cache->rounds_begun + 1, deadline = clock_now() + time;
    while (cache->rounds_ended < round &&
           sync_cond_wait_until(&cache->evicted, &cache->lock, deadline))
        continue;
}

/*
 * The kernel may keep the last page locked until the reply, so the wait for that one has to be
 * brief. If a wait ends early, an open that comes before the drop has the kernel empty its cache.
 */
void cache_refuse_write(struct cache *cache, struct handle *handle, uint64_t offset,
                        uint64_t length)
{
    uint64_t last = round_down(offset + length - 1, PAGE_BYTES);
    pthread_mutex_lock(&cache->lock);
    drop_refused(cache, handle->inode, offset, sub_or_zero(last, offset), WAIT_TIME);
    drop_refused(cache, handle->inode, last, PAGE_BYTES, LOCKED_PAGE_TIME);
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
    const struct direct_write *write = cache->refused;
    while (write && write->range.ino != ino)
        write = write->next;
    pthread_mutex_unlock(&cache->lock);
    return write;
}

void cache_drop_and_reply(struct cache *cache, struct handle *handle, uint64_t offset,
                          uint64_t length, fuse_req_t req, int status)
{
    pthread_mutex_lock(&cache->lock);
    bool queued = cache_queue_refused(cache, handle->inode, offset, length,
                                      (struct cache_answer){req, status, reply_status});
    if (!queued && !cache->stopped)
        status = -ENOMEM;
    pthread_mutex_unlock(&cache->lock);
    if (!queued)
        reply_status(req, status);
}

uint64_t cache_next_writeback(struct cache *cache, struct handle *handle, uint64_t *offset,
                              uint64_t end)
{
    uint64_t stop = end;
    pthread_mutex_lock(&cache->lock);
    for (const struct direct_write *write = cache->unsettled; write;) {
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

void cache_finish_writes(struct cache *cache)
{
    struct direct_write *write = cache->drops, *next;
    cache->rounds_begun++;
    for (cache->drops = NULL; write; write = next) {
        next = write->next_drop;
        cache_drop_pages(cache, write->range);
        if (write->awaited)
            settle(write);
        if (write->answer.req) {
            cache->unanswered--;
            write->answer.reply(write->answer.req, write->answer.result);
        }
        return_record(cache, write);
    }
    cache->rounds_ended++;
    pthread_cond_broadcast(&cache->evicted);
}
