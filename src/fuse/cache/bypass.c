/* Changes to a file's bytes that come in no WRITE: the library's, copies and holes. */
#include <errno.h>
#include <stdlib.h>

#include "fuse/cache/internal.h"

/* `cached_end` may be ahead of a drop that is under way. */
static bool is_uncached(const struct cache *cache, const struct cached_file *file, uint64_t offset)
{
    return *cached_end(file) <= round_down(offset, PAGE_BYTES) && !cache_has_task(cache, file->ino);
}

/*
 * The kernel does not hold the file's lock for an ioctl, so no page can be dropped here. It does
 * for an fsync. That is offered only to a lone handle, since it takes all pages from any others.
 */
int cache_begin_library_write(struct cache *cache, struct handle *handle, uint64_t offset)
{
    struct cached_file *file = handle->file;
    pthread_mutex_lock(&cache->lock);
    if (file->handles > 1 && !is_uncached(cache, file, offset))
        cache_await_closes(cache);
    int status = is_uncached(cache, file, offset) ? 0 : file->handles > 1 ? -EBUSY : -EAGAIN;
    file->bypasses += !status;
    file->stale |= status == -EAGAIN;
    pthread_mutex_unlock(&cache->lock);
    return status;
}

/*
 * After the reply the kernel throws away every page that the copy touches, with any stores to the
 * rest of it. The file may have been opened and mapped by then, whatever is known of it now.
 */
static bool covers_whole_pages(struct handle *to, uint64_t offset, uint64_t length)
{
    struct stat st;
    fs_stat(to->inode, &st);
    return offset % PAGE_BYTES == 0 &&
           (length % PAGE_BYTES == 0 || offset + length >= (uint64_t)st.st_size);
}

int cache_begin_copy(struct cache *cache, struct handle *to, uint64_t offset, uint64_t length)
{
    struct cached_file *file = to->file;
    if (!to->direct && !covers_whole_pages(to, offset, length))
        return -EOPNOTSUPP;
    pthread_mutex_lock(&cache->lock);
    if (file->readers && !is_uncached(cache, file, offset))
        cache_await_closes(cache);
    bool uncached = is_uncached(cache, file, offset);
    bool allowed = uncached || cache_worker_may_invalidate(cache, file);
    file->bypasses += allowed;
    if (allowed && !uncached)
        cache_invalidate_on_worker(cache, file, (struct byte_range){offset, offset + length});
    pthread_mutex_unlock(&cache->lock);
    return allowed ? 0 : -EOPNOTSUPP;
}

void cache_end_bypass(struct cache *cache, struct handle *handle)
{
    pthread_mutex_lock(&cache->lock);
    handle->file->bypasses--;
    pthread_cond_broadcast(&cache->progress);
    pthread_mutex_unlock(&cache->lock);
}

int cache_begin_punch(struct cache *cache, struct handle *handle, uint64_t offset)
{
    struct cached_file *file = handle->file;
    pthread_mutex_lock(&cache->lock);
    bool uncached = is_uncached(cache, file, offset);
    file->bypasses += uncached;
    file->punch = uncached ? NULL : calloc(1, sizeof *file->punch);
    int status = uncached || file->punch ? 0 : -ENOMEM;
    while (file->punch && file->storing_write_backs)
        pthread_cond_wait(&cache->progress, &cache->lock);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

/*
 * A page with the old bytes may have been stored to since the kernel wrote it back, if only beside
 * the hole. So until all such pages are gone, the hole is left out of write-backs.
 */
void cache_end_punch(struct cache *cache, struct handle *handle, struct byte_range cleared,
                     struct cache_reply reply)
{
    struct cached_file *file = handle->file;
    pthread_mutex_lock(&cache->lock);
    struct page_task *task = file->punch;
    file->punch = NULL;
    file->bypasses -= !task;
    bool later = task && cleared.start < cleared.end && !cache->stopped;
    if (later) {
        *task = (struct page_task){.range = cleared, .reply = reply, .ends_punch = true};
        file->hole = cleared;
        cache_queue_invalidation(cache, file, task);
    } else {
        free(task);
    }
    pthread_cond_broadcast(&cache->progress);
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply.send(reply.req, reply.result);
}
