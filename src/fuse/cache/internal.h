/*
 * What the files of this folder share; cache.h explains the rule that they all keep. `cache->lock`
 * guards every structure here.
 */
#pragma once

#include <unistd.h>

#include "fuse/cache/cache.h"

#define PAGE_BYTES ((uint64_t)getpagesize())
#define WHOLE_FILE ((struct byte_range){0, UINT64_MAX})

/* Once the eviction log holds more than this many bytes, its oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define LOG_RANGES (2 * BUDGET_BYTES / (4 * KIB))

/* A single thread can neither evict nor prefetch as fast as a program reads. */
#define CACHE_THREADS 4

/* With more programs than this reading at once, no processor is idle enough to prefetch. */
#define PREFETCH_STREAMS 2
#define PREFETCH_BYTES MIB

/* Pages that have entered the page cache. They total `bytes`, and lie somewhere in `range`. */
struct fill {
    struct byte_range range;
    uint64_t bytes;
};

/* The cache's state for a file that is open, or that has a queued invalidation. */
struct cached_file {
    struct table_link link;
    struct inode *inode; /* valid only while the file has handles */
    uint64_t ino;

    /* Each handle, each queued invalidation and each write-back that is replying holds one. */
    unsigned references;
    unsigned handles, readers, writers; /* a handle may be both a reader and a writer */

    /* Pages that are kept out of the eviction log for as long as the file has writers. */
    struct fill deferred;

    /* A READ has filled a page since the file was opened or last wholly invalidated. */
    bool filled_by_read;

    /* All of the file's pages are to be invalidated as soon as that is safe. */
    bool stale;

    /* wire_withdrawn_at_least() when the first writer opened, or when a writer last closed. */
    uint64_t withdrawn;

    /* The cached write that is being stored. The kernel sends one at a time for each file. */
    struct byte_range writing;

    /* While a hole is being punched among cached pages: the invalidation that will follow. */
    struct page_task *punch;

    /* The hole that has been punched, until its pages have been invalidated. */
    struct byte_range hole;

    /* Write-backs that have yet to read `hole`, and those that have read it and not yet ended. */
    unsigned waiting_write_backs, storing_write_backs;

    /* Changes under way that bypass the page cache (see bypass.c). Fills wait for them. */
    unsigned bypasses;
};

/*
 * An invalidation or a prefetch of a file's pages. A new writer must not race with either, so an
 * open of the file waits for the tasks that began before it.
 */
struct page_task {
    struct page_task *next;        /* in `cache->tasks` */
    struct page_task *next_queued; /* in the queue of invalidations that no thread has taken yet */
    uint64_t ino;
    uint64_t number; /* rises in the order in which tasks begin */
    struct byte_range range;
    bool is_prefetch; /* otherwise the task is an invalidation */

    /* Only a queued invalidation uses the remaining fields. */
    struct cached_file *file;
    struct cache_reply reply; /* sent when the task ends, unless `req` is NULL */
    bool ends_punch;

    /* The request of `reply` may count against the kernel's limit of MAX_BACKGROUND. */
    bool background;
};

struct cache {
    struct daemon *daemon;
    enum cache_mode mode;

    pthread_mutex_t lock;
    pthread_cond_t progress; /* broadcast when a write, write-back, bypass or task ends */
    struct table files;
    struct cached_file sentinel; /* keeps `files` from being empty, so adding cannot fail */
    struct budget budget;

    /* Signalled when the cache's threads have something to do. */
    pthread_cond_t work;
    bool stopped;

    /* `tasks` lists every task that has not ended. The queue holds those that await a thread. */
    struct page_task *tasks, *first_queued, **queue_end;
    uint64_t task_count;
    unsigned background_invalidations, invalidating_workers;
    struct handle *waiting; /* opens that wait for tasks to end */
    unsigned thread_count;
    struct cache_thread {
        struct cache *cache;
        pthread_t id;
        char *buffer; /* PREFETCH_BYTES, pinned */
    } threads[CACHE_THREADS];

    struct prefetch_stream {
        struct handle *handle; /* NULL if the stream is free */
        struct byte_range wanted;
        uint64_t used; /* clock_now() at the reader's last request */
    } streams[PREFETCH_STREAMS];

    /*
     * The eviction log is a ring of fills, oldest first, that total `bytes`. `first` and `end` only
     * rise, and index it modulo LOG_RANGES. `evicting` is set from when the log passes BUDGET_BYTES
     * until it is down to RESUME_BYTES.
     */
    bool evicting;
    uint64_t first, end, bytes;
    struct logged_fill {
        uint64_t ino;
        struct fill fill;
    } log[LOG_RANGES];
};

/*
 * The caller of each function below holds `cache->lock`, unless the function's comment says
 * otherwise. A function that "unlocks" releases that lock for a while, and returns with it held.
 */

/* cache.c */

/* Returns NULL if the cache has no state for that file. Takes no reference. */
struct cached_file *cache_find_file(const struct cache *cache, uint64_t ino);
void cache_put_file(struct cache *cache, struct cached_file *file);

/* Unlocks until every RELEASE that the kernel sent before the current request has been counted. */
void cache_await_closes(struct cache *cache);

/*
 * If a process is killed during a write, its bytes may stay in the pages although the kernel
 * withdraws the request. The daemon cannot tell which file a withdrawn request was for, so this
 * marks a file that has writers as stale if any request may have been withdrawn since the last
 * call.
 */
void cache_check_withdrawn(struct cached_file *file);

/*
 * No read can be served from the page cache at this offset or beyond. The value is kept in the
 * inode, because cached pages outlive the file's handles.
 */
static inline uint64_t *cached_end(const struct cached_file *file)
{
    return fs_inode_private(file->inode);
}

/*
 * Records that `pages` are entering the page cache. Those from `readable_end` on take memory but
 * are not up to date, so no read is served from them. Unlocks first until the file has no bypass.
 */
void cache_note_fill(struct cache *cache, struct cached_file *file, struct byte_range pages,
                     uint64_t readable_end);

/* evict.c */

/* Adds the fill to the eviction log, or to the file's `deferred` if the file has writers. */
void cache_log_fill(struct cache *cache, uint64_t ino, struct fill fill);

/*
 * Evicts a few MiB from the head of the log, and unlocks meanwhile. Returns false if there is no
 * need to evict.
 */
bool cache_evict_oldest(struct cache *cache);

/*
 * Evicts the deferred pages of a file that has no readers, once there are enough of them, and
 * unlocks meanwhile. Call it before the reply to the cached write `write`.
 */
void cache_evict_written(struct cache *cache, struct cached_file *file, struct byte_range write);

/* prefetch.c */

/* Records a READ into the page cache, and asks for a prefetch if the handle reads in order. */
void cache_follow_reader(struct cache *cache, struct handle *handle, struct byte_range read);
void cache_end_prefetch(struct cache *cache, const struct handle *handle);

/* Prefetches one piece through `buffer`, and unlocks meanwhile. Returns false if none is wanted. */
bool cache_prefetch(struct cache *cache, char *buffer);

/* invalidate.c */

/* Call this one without the lock. */
int cache_start_threads(struct cache *cache, struct error *error);

/* Whether an invalidation or a prefetch of the file has begun and not yet ended. */
bool cache_has_task(const struct cache *cache, uint64_t ino);

/* Unlocks until the file's prefetches that are now under way have ended. */
void cache_await_prefetches(struct cache *cache, uint64_t ino);

/* Add a task to `cache->tasks` and remove it. cache_end_task() unlocks to finish waiting opens. */
void cache_begin_task(struct cache *cache, struct page_task *task);
void cache_end_task(struct cache *cache, struct page_task *task);

/*
 * Invalidates the range on this thread, and unlocks meanwhile. Once the cache is stopped, it does
 * nothing and returns false.
 */
bool cache_invalidate_now(struct cache *cache, uint64_t ino, struct byte_range range);

/*
 * An invalidation waits for the replies to any READs of its pages, and those need a FUSE worker. So
 * a worker may invalidate only the pages of a file with no readers, whose READs are refused at
 * once, and only while other workers are left to refuse them. cache_invalidate_on_worker() unlocks.
 */
bool cache_worker_may_invalidate(const struct cache *cache, const struct cached_file *file);
void cache_invalidate_on_worker(struct cache *cache, struct cached_file *file,
                                struct byte_range range);

/*
 * Queues an invalidation for the cache's threads. `task` must come from the heap, and the thread
 * frees it. The cache must not be stopped.
 */
void cache_queue_invalidation(struct cache *cache, struct cached_file *file,
                              struct page_task *task);

/*
 * Queues a copy of `task`. If the cache is stopped or memory is short, it marks the file as stale
 * and returns false, and the caller must send any reply itself.
 */
bool cache_try_invalidate(struct cache *cache, struct cached_file *file, struct page_task task);

/*
 * cache_try_invalidate() for all of the file's pages, which from now on count as uncached.
 * `file->inode` must be valid, and no cached write to the file may be under way.
 */
bool cache_try_invalidate_all(struct cache *cache, struct cached_file *file,
                              struct cache_reply reply);
