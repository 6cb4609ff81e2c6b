/* The three kinds of WRITE: through the cache, past it, and from a mapping. */
#include "fuse/cache/internal.h"

/*
 * If unanswered writes took all of the kernel's background requests, a read-ahead would wait for
 * one while it holds the very pages that are to be dropped.
 */
#define MAX_BACKGROUND_INVALIDATIONS (MAX_BACKGROUND / 2)

/*
 * Whether the write covers only a part of its last page. That does not make the page readable, and
 * if it was not, it stays locked until the reply.
 */
static bool ends_in_part_page(struct byte_range write)
{
    return write.end % PAGE_BYTES || write.end - write.start < PAGE_BYTES;
}

static uint64_t whole_pages_end(struct byte_range write)
{
    return ends_in_part_page(write) ? round_down(write.end - 1, PAGE_BYTES) : write.end;
}

static bool ends_in_cached_part(const struct cached_file *file, struct byte_range write)
{
    return ends_in_part_page(write) && write.end <= *cached_end(file);
}

bool cache_begin_write(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    struct cached_file *file = handle->file;
    struct byte_range write = {offset, offset + length};
    pthread_mutex_lock(&cache->lock);
    file->writing = write;
    workers_mark_recorded();
    bool starts_in_cached_part = offset % PAGE_BYTES && offset < *cached_end(file);
    struct byte_range pages = {round_down(offset, PAGE_BYTES), round_up(write.end, PAGE_BYTES)};
    cache_note_fill(cache, file, pages, whole_pages_end(write));
    bool visible = starts_in_cached_part || ends_in_cached_part(file, write);
    pthread_mutex_unlock(&cache->lock);
    return visible;
}

/*
 * Mapped pages keep the bytes that were refused. A page that may be locked has to wait for a later
 * drop. So do all, if the drop after an asynchronous direct write may be waiting for that page.
 */
static bool invalidate_refused(struct cache *cache, struct cached_file *file,
                               struct byte_range write, uint64_t stored, struct cache_reply reply)
{
    struct byte_range pages = {round_down(write.start + stored, PAGE_BYTES),
                               whole_pages_end(write)};
    bool blocked = ends_in_part_page(write) && cache_has_task(cache, file->ino);
    file->stale |= blocked || ends_in_cached_part(file, write);
    return !blocked && pages.start < pages.end &&
           cache_try_invalidate(cache, file, (struct page_task){.range = pages, .reply = reply});
}

void cache_end_write(struct cache *cache, struct handle *handle, struct cache_reply reply)
{
    struct cached_file *file = handle->file;
    bool later = false;
    pthread_mutex_lock(&cache->lock);
    struct byte_range write = file->writing;
    uint64_t stored = reply.result > 0 ? (uint64_t)reply.result : 0;
    file->writing = (struct byte_range){0};
    pthread_cond_broadcast(&cache->progress);
    if (stored < write.end - write.start)
        later = invalidate_refused(cache, file, write, stored, reply);
    else
        cache_evict_written(cache, file, write);
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply.send(reply.req, reply.result);
}

/*
 * The kernel drops the pages before such a write, but they may be read again before it is stored.
 * It drops them again only if the whole call succeeds, and in older versions not after asynchronous
 * calls.
 */
void cache_end_direct_write(struct cache *cache, struct handle *handle, uint64_t offset,
                            uint64_t length, struct cache_reply reply)
{
    struct cached_file *file = handle->file;
    struct page_task task = {
        .range = {offset, offset + length}, .reply = reply, .background = true};
    pthread_mutex_lock(&cache->lock);
    bool needed = file->filled_by_read && offset < *cached_end(file);
    bool allowed = cache->background_invalidations < MAX_BACKGROUND_INVALIDATIONS;
    file->stale |= needed && !allowed;
    bool later = needed && allowed && cache_try_invalidate(cache, file, task);
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply.send(reply.req, reply.result);
}

/* The pages may have stores that came after a write which another worker has yet to carry out. */
struct byte_range cache_begin_write_back(struct cache *cache, struct handle *handle,
                                         uint64_t offset, uint64_t length)
{
    struct cached_file *file = handle->file;
    pthread_mutex_lock(&cache->lock);
    file->waiting_write_backs++;
    pthread_mutex_unlock(&cache->lock);

    workers_mark_recorded();
    workers_await_recorded(cache->daemon->workers);

    pthread_mutex_lock(&cache->lock);
    while (file->punch || (file->writing.start < offset + length && offset < file->writing.end))
        pthread_cond_wait(&cache->progress, &cache->lock);
    struct byte_range hole = file->hole;
    file->waiting_write_backs--;
    file->storing_write_backs++;
    pthread_mutex_unlock(&cache->lock);
    return hole;
}

void cache_end_write_back(struct cache *cache, struct handle *handle, struct cache_reply reply)
{
    struct cached_file *file = handle->file;
    pthread_mutex_lock(&cache->lock);
    file->stale |= reply.result < 0;
    file->references++; /* the answer may let the handle go */
    pthread_mutex_unlock(&cache->lock);
    reply.send(reply.req, reply.result);

    pthread_mutex_lock(&cache->lock);
    file->storing_write_backs--;
    cache_put_file(cache, file);
    pthread_cond_broadcast(&cache->progress);
    pthread_mutex_unlock(&cache->lock);
}
