/*
 * Dropping pages, and the opens that wait for it. A drop waits for the reads that are filling its
 * pages, and those need workers. So if the file has readers, the drop is made by one of the cache's
 * own threads, which also answers the requests that waited for it.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/cache/internal.h"

#define MOST_DROPPING_WORKERS (STAGING_HOLDERS / 2)

/* Whether one of the first `count` drops is of that file, and has not ended. */
static bool has_drop(const struct cache *cache, uint64_t ino, uint64_t count)
{
    const struct drop *drop = cache->drops;
    while (drop && !(drop->ino == ino && drop->number < count))
        drop = drop->next;
    return drop;
}

bool cache_is_dropping(const struct cache *cache, uint64_t ino)
{
    return has_drop(cache, ino, UINT64_MAX);
}

void cache_admit(struct cache *cache, struct handle *handle, void (*opened)(struct handle *))
{
    pthread_mutex_lock(&cache->lock);
    bool waits = cache_is_dropping(cache, handle->ino);
    if (waits) {
        handle->opened = opened;
        handle->awaited_drops = cache->drop_count;
        handle->next_waiting = cache->waiting;
        cache->waiting = handle;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!waits)
        opened(handle);
}

/* Lets go of the lock for each. */
static void admit_waiting(struct cache *cache)
{
    for (struct handle **link = &cache->waiting, *handle; (handle = *link);) {
        if (has_drop(cache, handle->ino, handle->awaited_drops)) {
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

void cache_begin_drop(struct cache *cache, struct drop *drop)
{
    drop->number = cache->drop_count++;
    drop->next = cache->drops;
    cache->drops = drop;
}

void cache_end_drop(struct cache *cache, struct drop *drop)
{
    struct drop **link = &cache->drops;
    while (*link != drop)
        link = &(*link)->next;
    *link = drop->next;
    pthread_cond_broadcast(&cache->progress);
    admit_waiting(cache);
}

void cache_await_fills(struct cache *cache, uint64_t ino)
{
    uint64_t count = cache->drop_count;
    for (const struct drop *drop = cache->drops; drop;) {
        if (drop->fills && drop->ino == ino && drop->number < count) {
            pthread_cond_wait(&cache->progress, &cache->lock);
            drop = cache->drops;
        } else {
            drop = drop->next;
        }
    }
}

/*
 * Write-backs of the dropped pages must still see the hole. An older kernel may not have sent them
 * yet, and may send a second for a page only when the first is answered.
 */
static void end_hole(struct cache *cache, struct cached_file *file)
{
    bool unsent = cache->daemon->copies_write_backs;
    for (int round = 0; round < (unsent ? 2 : 1); round++) {
        pthread_mutex_unlock(&cache->lock);
        (unsent ? workers_await_backlog : workers_await_arrivals)(cache->daemon->workers);
        pthread_mutex_lock(&cache->lock);
        while (file->arrived_write_backs || (unsent && file->storing_write_backs))
            pthread_cond_wait(&cache->progress, &cache->lock);
    }
    file->hole = (struct byte_range){0};
}

/* Lets go of the lock meanwhile. */
static void carry_out(struct cache *cache, struct drop *drop)
{
    pthread_mutex_unlock(&cache->lock);
    session_invalidate_pages(cache->daemon, drop->ino, drop->range.start,
                             drop->range.end - drop->range.start);
    pthread_mutex_lock(&cache->lock);
    if (drop->ends_punch)
        end_hole(cache, drop->file);
    cache_end_drop(cache, drop);
}

bool cache_drop_now(struct cache *cache, uint64_t ino, struct byte_range range)
{
    if (cache->stopped)
        return false;
    if (range.start < range.end) {
        struct drop drop = {.ino = ino, .range = range};
        cache_begin_drop(cache, &drop);
        carry_out(cache, &drop);
    }
    return true;
}

bool cache_worker_may_drop(const struct cache *cache, const struct cached_file *file)
{
    return !file->readers && cache->dropping_workers < MOST_DROPPING_WORKERS;
}

void cache_drop_on_worker(struct cache *cache, struct cached_file *file, struct byte_range range)
{
    cache->dropping_workers++;
    cache_drop_now(cache, file->ino, range);
    cache->dropping_workers--;
}

void cache_queue_drop(struct cache *cache, struct cached_file *file, struct drop *drop)
{
    drop->file = file;
    drop->ino = file->ino;
    file->references++;
    cache->background_drops += drop->background;
    cache_begin_drop(cache, drop);
    *cache->queue_end = drop;
    cache->queue_end = &drop->next_queued;
    pthread_cond_signal(&cache->work);
}

bool cache_try_drop(struct cache *cache, struct cached_file *file, struct drop drop)
{
    struct drop *copy = cache->stopped ? NULL : malloc(sizeof *copy);
    if (copy)
        cache_queue_drop(cache, file, memcpy(copy, &drop, sizeof drop));
    else
        file->stale = true;
    return copy;
}

bool cache_try_drop_all(struct cache *cache, struct cached_file *file, struct cache_answer answer)
{
    if (!cache_try_drop(cache, file, (struct drop){.range = WHOLE_FILE, .answer = answer}))
        return false;
    *cached_end(file) = 0;
    file->spared = (struct fill){0};
    file->stale = file->fetched = false;
    return true;
}

void cache_end_sync(struct cache *cache, struct handle *handle, struct cache_answer answer)
{
    pthread_mutex_lock(&cache->lock);
    bool later = handle->file->stale && cache_try_drop_all(cache, handle->file, answer);
    pthread_mutex_unlock(&cache->lock);
    if (!later)
        answer.reply(answer.req, answer.result);
}

static void serve_queued(struct cache *cache)
{
    struct drop *drop = cache->first_queued;
    cache->first_queued = drop->next_queued;
    if (!cache->first_queued)
        cache->queue_end = &cache->first_queued;
    carry_out(cache, drop);
    cache->background_drops -= drop->background;
    cache_put_file(cache, drop->file);

    pthread_mutex_unlock(&cache->lock);
    if (drop->answer.req)
        drop->answer.reply(drop->answer.req, drop->answer.result);
    free(drop);
    pthread_mutex_lock(&cache->lock);
}

/* Eviction comes before fetching ahead, which a fast reader never lets end. */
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
