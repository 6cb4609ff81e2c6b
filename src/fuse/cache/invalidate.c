/*
 * Invalidating pages, the opens that wait for that, and the cache's threads.
 *
 * An invalidation waits in the kernel for the READs that are filling its pages, and those need FUSE
 * workers. So if the file has readers, one of the cache's own threads invalidates, and then replies
 * to the requests that waited for it.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/cache/internal.h"

#define MAX_INVALIDATING_WORKERS (STAGING_HOLDERS / 2)

/* Whether the file has an unfinished task whose number is below `count`. */
static bool has_task_before(const struct cache *cache, uint64_t ino, uint64_t count)
{
    const struct page_task *task = cache->tasks;
    while (task && !(task->ino == ino && task->number < count))
        task = task->next;
    return task;
}

bool cache_has_task(const struct cache *cache, uint64_t ino)
{
    return has_task_before(cache, ino, UINT64_MAX);
}

void cache_finish_open(struct cache *cache, struct handle *handle, void (*opened)(struct handle *))
{
    pthread_mutex_lock(&cache->lock);
    bool waits = cache_has_task(cache, handle->ino);
    if (waits) {
        handle->opened = opened;
        handle->awaited_tasks = cache->task_count;
        handle->next_waiting = cache->waiting;
        cache->waiting = handle;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!waits)
        opened(handle);
}

/* Finishes each waiting open whose tasks have ended. Releases the lock around each callback. */
static void finish_waiting_opens(struct cache *cache)
{
    for (struct handle **link = &cache->waiting, *handle; (handle = *link);) {
        if (has_task_before(cache, handle->ino, handle->awaited_tasks)) {
            link = &handle->next_waiting;
            continue;
        }
        *link = handle->next_waiting;
        pthread_mutex_unlock(&cache->lock);
        handle->opened(handle);
        pthread_mutex_lock(&cache->lock);
        link = &cache->waiting;
    }
}

void cache_begin_task(struct cache *cache, struct page_task *task)
{
    task->number = cache->task_count++;
    task->next = cache->tasks;
    cache->tasks = task;
}

void cache_end_task(struct cache *cache, struct page_task *task)
{
    struct page_task **link = &cache->tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    pthread_cond_broadcast(&cache->progress);
    finish_waiting_opens(cache);
}

void cache_await_prefetches(struct cache *cache, uint64_t ino)
{
    uint64_t count = cache->task_count;
    for (const struct page_task *task = cache->tasks; task;) {
        if (task->is_prefetch && task->ino == ino && task->number < count) {
            pthread_cond_wait(&cache->progress, &cache->lock);
            task = cache->tasks;
        } else {
            task = task->next;
        }
    }
}

/*
 * Clears `file->hole` once every write-back of the invalidated pages has read it; one that missed
 * the hole would store the old bytes again. A kernel before Linux 6.16 may not have sent those
 * write-backs yet, and may send a second one for a page only after the reply to the first, so it
 * takes two rounds.
 */
static void end_hole(struct cache *cache, struct cached_file *file)
{
    bool unsent = cache->daemon->copies_write_backs;
    for (int round = 0; round < (unsent ? 2 : 1); round++) {
        pthread_mutex_unlock(&cache->lock);
        (unsent ? workers_await_backlog : workers_await_recorded)(cache->daemon->workers);
        pthread_mutex_lock(&cache->lock);
        while (file->waiting_write_backs || (unsent && file->storing_write_backs))
            pthread_cond_wait(&cache->progress, &cache->lock);
    }
    file->hole = (struct byte_range){0};
}

/* Invalidates the task's range and ends the task. Releases the lock meanwhile. */
static void run_invalidation(struct cache *cache, struct page_task *task)
{
    pthread_mutex_unlock(&cache->lock);
    session_invalidate_pages(cache->daemon, task->ino, task->range.start,
                             task->range.end - task->range.start);
    pthread_mutex_lock(&cache->lock);
    if (task->ends_punch)
        end_hole(cache, task->file);
    cache_end_task(cache, task);
}

bool cache_invalidate_now(struct cache *cache, uint64_t ino, struct byte_range range)
{
    if (cache->stopped)
        return false;
    if (range.start < range.end) {
        struct page_task task = {.ino = ino, .range = range};
        cache_begin_task(cache, &task);
        run_invalidation(cache, &task);
    }
    return true;
}

bool cache_worker_may_invalidate(const struct cache *cache, const struct cached_file *file)
{
    return !file->readers && cache->invalidating_workers < MAX_INVALIDATING_WORKERS;
}

void cache_invalidate_on_worker(struct cache *cache, struct cached_file *file,
                                struct byte_range range)
{
    cache->invalidating_workers++;
    cache_invalidate_now(cache, file->ino, range);
    cache->invalidating_workers--;
}

void cache_queue_invalidation(struct cache *cache, struct cached_file *file, struct page_task *task)
{
    task->file = file;
    task->ino = file->ino;
    file->references++;
    cache->background_invalidations += task->background;
    cache_begin_task(cache, task);
    *cache->queue_end = task;
    cache->queue_end = &task->next_queued;
    pthread_cond_signal(&cache->work);
}

bool cache_try_invalidate(struct cache *cache, struct cached_file *file, struct page_task task)
{
    struct page_task *copy = cache->stopped ? NULL : malloc(sizeof *copy);
    if (copy)
        cache_queue_invalidation(cache, file, memcpy(copy, &task, sizeof task));
    else
        file->stale = true;
    return copy;
}

bool cache_try_invalidate_all(struct cache *cache, struct cached_file *file,
                              struct cache_reply reply)
{
    if (!cache_try_invalidate(cache, file, (struct page_task){.range = WHOLE_FILE, .reply = reply}))
        return false;
    *cached_end(file) = 0;
    file->deferred = (struct fill){0};
    file->stale = file->filled_by_read = false;
    return true;
}

void cache_end_sync(struct cache *cache, struct handle *handle, struct cache_reply reply)
{
    pthread_mutex_lock(&cache->lock);
    cache_await_closes(cache); /* which also lets the count of withdrawn requests catch up */
    if (handle->file->writers)
        cache_check_withdrawn(handle->file);
    bool later = handle->file->stale && cache_try_invalidate_all(cache, handle->file, reply);
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        reply.send(reply.req, reply.result);
}

static void serve_queued(struct cache *cache)
{
    struct page_task *task = cache->first_queued;
    cache->first_queued = task->next_queued;
    if (!cache->first_queued)
        cache->queue_end = &cache->first_queued;
    run_invalidation(cache, task);
    cache->background_invalidations -= task->background;
    cache_put_file(cache, task->file);

    pthread_mutex_unlock(&cache->lock);
    if (task->reply.req)
        task->reply.send(task->reply.req, task->reply.result);
    free(task);
    pthread_mutex_lock(&cache->lock);
}

/*
 * A cache thread. Eviction comes before prefetching, since a fast reader always wants more
 * prefetched and would otherwise starve it.
 */
static void *serve(void *argument)
{
    struct cache_thread *thread = argument;
    struct cache *cache = thread->cache;
    pthread_mutex_lock(&cache->lock);
    while (cache->first_queued || !cache->stopped) {
        if (cache->first_queued)
            serve_queued(cache);
        else if (!cache_evict_oldest(cache) && !cache_prefetch(cache, thread->buffer))
            pthread_cond_wait(&cache->work, &cache->lock);
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

int cache_start_threads(struct cache *cache, struct error *error)
{
    char *buffers = device_pin(cache->daemon->device, CACHE_THREADS * PREFETCH_BYTES);
    if (!buffers)
        return error_no_memory(error);
    for (; cache->thread_count < CACHE_THREADS; cache->thread_count++) {
        struct cache_thread *thread = &cache->threads[cache->thread_count];
        thread->cache = cache;
        thread->buffer = buffers + cache->thread_count * PREFETCH_BYTES;
        int status = pthread_create(&thread->id, NULL, serve, thread);
        if (status)
            return error_set(error, -status, "cannot start a thread: %s; check 'ulimit -u'",
                             strerror(status));
        pthread_setname_np(thread->id, "vramfs-cache");
    }
    return 0;
}

void cache_stop(struct cache *cache)
{
    if (!cache)
        return;
    pthread_mutex_lock(&cache->lock);
    cache->stopped = true;
    pthread_cond_broadcast(&cache->work);
    pthread_mutex_unlock(&cache->lock);
    for (unsigned i = 0; i < cache->thread_count; i++)
        pthread_join(cache->threads[i].id, NULL);
}
