/* Open files: who has them open, and which of their pages may be cached. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/sync.h"
#include "fuse/cache/internal.h"
#include "fuse/wire.h"

static uint64_t hash_file(const struct table_link *link)
{
    return ((const struct cached_file *)link)->ino;
}

struct cached_file *cache_find_file(const struct cache *cache, uint64_t ino)
{
    struct table_link *link = table_chain(&cache->files, ino);
    while (link && hash_file(link) != ino)
        link = link->next;
    return (struct cached_file *)link;
}

/* Finds or creates the file's state, and takes a reference. Returns NULL without memory. */
static struct cached_file *get_file(struct cache *cache, struct inode *inode)
{
    struct cached_file *file = cache_find_file(cache, fs_ino(inode));
    if (!file && (file = calloc(1, sizeof *file))) {
        file->ino = fs_ino(inode);
        table_insert(&cache->files, &cache->budget, &file->link, hash_file);
    }
    if (file) {
        file->inode = inode;
        file->references++;
    }
    return file;
}

void cache_put_file(struct cache *cache, struct cached_file *file)
{
    if (--file->references)
        return;
    table_remove(&cache->files, &cache->budget, &file->link, hash_file);
    free(file);
}

void cache_await_closes(struct cache *cache)
{
    pthread_mutex_unlock(&cache->lock);
    workers_await_recorded(cache->daemon->workers);
    pthread_mutex_lock(&cache->lock);
}

/*
 * Whether an open should start by invalidating the file's pages. A write into part of a cached page
 * cannot be refused, and so takes a full volume over its size. A write-only handle has no use for
 * cached pages, and without them its writes get ENOSPC as they should.
 */
static bool should_invalidate_first(struct cache *cache, const struct handle *handle)
{
    if (handle_reads(handle) || !*cached_end(handle->file) || fs_is_backed(handle->inode))
        return false;
    struct store_usage usage = store_usage(fs_store(cache->daemon->fs));
    return usage.used_bytes + usage.stranded_bytes + STAGING_BYTES > usage.total_bytes;
}

/*
 * Invalidates pages that may be older than the file in the backing folder. That breaks the rule of
 * cache.h if the file has writers. So then it is done only for a change that is certain, and is
 * repeated as soon as that is safe.
 */
static int follow_folder(struct cache *cache, struct cached_file *file)
{
    enum folder_change change = folder_take_change(file->inode);
    if (!*cached_end(file) || change == FOLDER_UNCHANGED)
        return 0;
    if (!file->writers)
        return cache_try_invalidate_all(cache, file, (struct cache_reply){0}) ? 0 : -ENOMEM;
    file->stale = true;
    if (change == FOLDER_DOUBTFUL)
        return 0;
    return cache_try_invalidate(cache, file, (struct page_task){.range = WHOLE_FILE}) ? 0 : -ENOMEM;
}

int cache_open(struct cache *cache, struct handle *handle, struct fuse_file_info *info)
{
    handle->direct = cache->mode == CACHE_NONE;
    if (handle->direct)
        wire_allow_parallel_writes();
    info->direct_io = handle->direct;
    info->keep_cache = true;
    /*
     * Unless `noflush` is set, close() writes a mapping's dirty pages back and reports any that
     * were lost. The kernel does that itself, so only a backed volume needs a FLUSH handler.
     */
    info->noflush =
        fs_is_backed(handle->inode) ? !handle_writes(handle) : !handle_maps_for_writing(handle);

    pthread_mutex_lock(&cache->lock);
    struct cached_file *file = handle->file = get_file(cache, handle->inode);
    bool invalidates = file && should_invalidate_first(cache, handle);
    /*
     * The counts may include handles whose RELEASE another worker has yet to process. If the last
     * writer has closed, end_writing() must deal with its pages before this handle is counted.
     */
    if (invalidates || (file && file->writers))
        cache_await_closes(cache);
    if (invalidates && !file->handles)
        cache_try_invalidate_all(cache, file, (struct cache_reply){0});
    int status = !file ? -ENOMEM : fs_is_backed(handle->inode) ? follow_folder(cache, file) : 0;
    if (file) {
        file->handles++;
        file->readers += handle_reads(handle);
        if (handle_writes(handle) && !file->writers++)
            file->withdrawn = wire_withdrawn_at_least();
    }
    pthread_mutex_unlock(&cache->lock);
    return status;
}

void cache_check_withdrawn(struct cached_file *file)
{
    file->stale |= file->withdrawn != wire_withdrawn_at_most();
    file->withdrawn = wire_withdrawn_at_least();
}

/* Counts the close of a writer. Once the last has closed, stale pages can safely be invalidated. */
static void end_writing(struct cache *cache, struct cached_file *file)
{
    cache_check_withdrawn(file);
    if (--file->writers)
        return;
    if (!file->stale || !cache_try_invalidate_all(cache, file, (struct cache_reply){0}))
        cache_log_fill(cache, file->ino, file->deferred);
    file->deferred = (struct fill){0};
}

void cache_close(struct cache *cache, struct handle *handle)
{
    struct cached_file *file = handle->file;
    if (!file)
        return;
    pthread_mutex_lock(&cache->lock);
    cache_end_prefetch(cache, handle);
    file->readers -= handle_reads(handle);
    if (handle_writes(handle))
        end_writing(cache, file);
    file->handles--;
    cache_put_file(cache, file);
    pthread_mutex_unlock(&cache->lock);
}

bool cache_has_writers(struct cache *cache, const struct handle *handle)
{
    pthread_mutex_lock(&cache->lock);
    bool any = handle->file->writers;
    pthread_mutex_unlock(&cache->lock);
    return any;
}

void cache_note_fill(struct cache *cache, struct cached_file *file, struct byte_range pages,
                     uint64_t readable_end)
{
    while (file->bypasses)
        pthread_cond_wait(&cache->progress, &cache->lock);
    if (pages.start < readable_end)
        *cached_end(file) = max_u64(*cached_end(file), readable_end);
    cache_log_fill(cache, file->ino, (struct fill){pages, pages.end - pages.start});
}

void cache_note_read(struct cache *cache, struct handle *handle, uint64_t offset, uint64_t length)
{
    struct byte_range pages = {offset, round_up(offset + length, PAGE_BYTES)};
    pthread_mutex_lock(&cache->lock);
    cache_note_fill(cache, handle->file, pages, pages.end);
    if (!handle->direct)
        cache_follow_reader(cache, handle, pages);
    handle->file->filled_by_read = true;
    pthread_mutex_unlock(&cache->lock);
}

void cache_note_size(struct cache *cache, struct inode *inode, uint64_t size)
{
    pthread_mutex_lock(&cache->lock);
    /* truncate() needs no open, so nothing has waited for the file's prefetches yet. */
    cache_await_prefetches(cache, fs_ino(inode));
    *fs_inode_private(inode) = min_u64(*fs_inode_private(inode), round_up(size, PAGE_BYTES));
    pthread_mutex_unlock(&cache->lock);
}

int cache_start(struct daemon *daemon, struct error *error)
{
    struct cache *cache = daemon->cache = calloc(1, sizeof *cache);
    if (!cache)
        return error_no_memory(error);
    cache->daemon = daemon;
    cache->mode = daemon->options->cache;
    cache->budget.limit = UINT64_MAX;
    cache->queue_end = &cache->first_queued;
    sync_mutex_init_brief(&cache->lock);
    pthread_cond_init(&cache->progress, NULL);
    pthread_cond_init(&cache->work, NULL);
    if (table_insert(&cache->files, &cache->budget, &cache->sentinel.link, hash_file))
        return error_no_memory(error);
    return cache_start_threads(cache, error);
}

void cache_free(struct cache *cache)
{
    if (cache)
        table_clear(&cache->files, &cache->budget);
    free(cache);
}
