/*
 * The three kinds of WRITE: cached writes, direct writes that bypass the page cache, and
 * write-backs of a shared mapping's dirty pages.
 */
#include "fuse/cache/internal.h"

/*
 * A direct write whose reply waits for an invalidation may occupy one of the kernel's background
 * requests. If such writes took them all, a read-ahead would wait for a free one while it held
 * locked the very pages that are to be invalidated, and neither could go on.
 */
#define MAX_BACKGROUND_INVALIDATIONS (MAX_BACKGROUND / 2)

/*
 * Whether the write covers only a part of its last page. Such a write does not bring the page up to
 * date, and if the page was not up to date before, the kernel keeps it locked until the reply.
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
 * Invalidates the pages of a write of which only `stored` bytes were stored, since mapped pages
 * would otherwise keep the refused bytes. Returns true if a cache thread will send the reply.
 *
 * A last page that is covered in part may be locked until the reply, so it is left for a later
 * invalidation, by marking the file as stale. All the pages are left in that way if the file
 * already has a task: the invalidation after an asynchronous direct write may be waiting for the
 * locked page, so the reply must not be held back.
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
 * The kernel invalidates the range before a direct write, but a reader may fill the pages again
 * before the write is stored. The kernel invalidates a second time only if the whole call succeeds,
 * and older versions do not after an asynchronous call. So the daemon does it before it replies.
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

/*
 * A write-back waits for a cached write to the same bytes that another worker has received but not
 * yet stored. The pages may hold stores that were made after that write, and the write would
 * overwrite them if it were stored second. A write-back also waits while a hole is being punched.
 */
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
    file->references++; /* after the reply, the handle may be released at any time */
    pthread_mutex_unlock(&cache->lock);
    reply.send(reply.req, reply.result);

    pthread_mutex_lock(&cache->lock);
    file->storing_write_backs--;
    cache_put_file(cache, file);
    pthread_cond_broadcast(&cache->progress);
    pthread_mutex_unlock(&cache->lock);
}
