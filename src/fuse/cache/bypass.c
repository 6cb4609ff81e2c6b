/*
 * Changes to a file's bytes that do not arrive as a WRITE, so that the page cache does not have
 * them: writes by libvramfs, copy_file_range, and holes.
 */
#include <errno.h>
#include <stdlib.h>

#include "fuse/cache/internal.h"

/*
 * Whether no page is cached from the one that holds `offset` on. cached_end() is lowered when an
 * invalidation is queued, not when it ends, so it cannot be trusted while the file has a task.
 */
static bool is_uncached(const struct cache *cache, const struct cached_file *file, uint64_t offset)
{
    return *cached_end(file) <= round_down(offset, PAGE_BYTES) && !cache_has_task(cache, file->ino);
}

/*
 * The library's write is an ioctl, for which the kernel does not hold the inode lock, so no page
 * can be invalidated here. The kernel does hold that lock for an fsync, so the file is marked as
 * stale and -EAGAIN asks the library to call fsync. Only a file's sole handle gets that answer,
 * since any other handles would lose all their cached pages too.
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
 * After the reply to a copy, the kernel discards every page that the copy touched. In a page that
 * the copy covers only in part, that would lose a mapping's stores to the rest of the page. The
 * file may be opened and mapped by then, so it does not help to know that it has no mapping now.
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
 * The kernel writes dirty pages back before it asks for a hole, but a mapping can dirty such a page
 * again, even by a store beside the hole. Its write-back would then restore the old bytes. So
 * write-backs leave the hole out until all its pages have been invalidated.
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
