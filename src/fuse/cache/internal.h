/* What cache.c and the cache_*.c files share. One lock, the cache's, guards all of it. */
#pragma once

#include <unistd.h>

#include "fuse/cache/cache.h"

#define PAGE_BYTES ((uint64_t)getpagesize())
#define WHOLE_FILE ((struct byte_range){0, UINT64_MAX})

/* Once more than this has entered the page cache, the oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define LOG_RANGES (2 * BUDGET_BYTES / (4 * KIB))

/* One can neither evict nor fetch as fast as a program reads. */
#define CACHE_THREADS 4

/* With more programs reading at once, there are no idle processors to fetch ahead with. */
#define PREFETCH_STREAMS 2
#define PREFETCH_BYTES MIB

/* Pages that have entered the cache: `bytes` of them, somewhere in `range`. */
struct fill {
    struct byte_range range;
    uint64_t bytes;
};

/* A file that is open, or whose pages are being dropped. */
struct cached_file {
    struct table_link link;
    struct inode *inode; /* only while it has handles */
    uint64_t ino;
    unsigned references;
    unsigned handles, readers, writers; /* a handle may be both */

    struct fill deferred; /* since it has had writers, which keep it out of the log */
    bool filled_by_read;  /* a read has filled some page since it was opened */
    bool stale;           /* its pages are to be dropped as soon as that is safe */
    uint64_t withdrawn;   /* wire_withdrawn_at_least() when a writer last came first or left */

    struct byte_range writing; /* the write through the cache; the kernel sends one at a time */
    struct page_task *punch;   /* while a hole is being punched among cached pages */
    struct byte_range hole;    /* after that, until those pages are dropped */
    unsigned waiting_write_backs, storing_write_backs;
    unsigned bypasses; /* under way; they keep pages from being filled */
};

/* Work on a file's pages, for which its opens wait. */
struct page_task {
    struct page_task *next;        /* among all that have not ended */
    struct page_task *next_queued; /* among those that no thread has taken yet */
    uint64_t ino;
    uint64_t number; /* rises in the order in which they began */
    struct byte_range range;
    bool is_prefetch; /* it fetches pages ahead, and drops none */

    /* Of a queued one: */
    struct cached_file *file;
    struct cache_reply reply; /* given at the end, if it has a request */
    bool ends_punch;
    bool background; /* the request may be one of the kernel's MAX_BACKGROUND */
};

struct cache {
    struct daemon *daemon;
    enum cache_mode mode;

    pthread_mutex_t lock;
    pthread_cond_t progress; /* of writes, write-backs, bypasses and drops */
    struct table files;
    struct cached_file sentinel; /* keeps the table from being empty, so that adding cannot fail */
    struct budget budget;

    pthread_cond_t work;
    bool stopped;
    struct page_task *tasks, *first_queued, **queue_end;
    uint64_t task_count;
    unsigned background_invalidations, invalidating_workers;
    struct handle *waiting; /* opens, for drops */
    unsigned thread_count;
    struct cache_thread {
        struct cache *cache;
        pthread_t id;
        char *buffer; /* PREFETCH_BYTES, pinned */
    } threads[CACHE_THREADS];

    struct prefetch_stream {
        struct handle *handle; /* NULL if it is free */
        struct byte_range wanted;
        uint64_t used; /* a clock_now() */
    } streams[PREFETCH_STREAMS];

    bool evicting;
    uint64_t first, end, bytes; /* of the log */
    struct logged_fill {
        uint64_t ino;
        struct fill fill;
    } log[LOG_RANGES];
};

/* The caller of each function below holds the lock, unless its comment says otherwise. */

/* cache.c */

/* NULL if there is none. */
struct cached_file *cache_find_file(const struct cache *cache, uint64_t ino);
void cache_put_file(struct cache *cache, struct cached_file *file);

/* Lets go of the lock until the closes that the kernel sent before this request are counted. */
void cache_await_closes(struct cache *cache);

/* No page of the file from this offset on is cached. It outlives the file's handles. */
static inline uint64_t *cached_end(const struct cached_file *file)
{
    return fs_inode_private(file->inode);
}

/*
 * Notes that pages enter the cache. Those from `readable_end` on take memory, but answer no read.
 * It first waits for bypasses, without the lock.
 */
void cache_note_fill(struct cache *cache, struct cached_file *file, struct byte_range pages,
                     uint64_t readable_end);

/* evict.c */

void cache_log_fill(struct cache *cache, uint64_t ino, struct fill fill);

/* Both let go of the lock while they evict. The first returns false if there is no need to. */
bool cache_evict_oldest(struct cache *cache);
void cache_evict_written(struct cache *cache, struct cached_file *file, struct byte_range write);

/* prefetch.c */

void cache_follow_reader(struct cache *cache, struct handle *handle, struct byte_range read);
void cache_end_prefetch(struct cache *cache, const struct handle *handle);

/* Fetches one piece, without the lock meanwhile. Returns false if none is wanted. */
bool cache_prefetch(struct cache *cache, char *buffer);

/* invalidate.c */

/* Takes no lock. */
int cache_start_threads(struct cache *cache, struct error *error);

bool cache_has_task(const struct cache *cache, uint64_t ino);

/* Lets go of the lock until the file's pages that are being fetched ahead are in the cache. */
void cache_await_prefetches(struct cache *cache, uint64_t ino);

/* The second lets go of the lock to admit the opens that have waited. */
void cache_begin_task(struct cache *cache, struct page_task *task);
void cache_end_task(struct cache *cache, struct page_task *task);

/* Drops on this thread, and lets go of the lock meanwhile. False once the cache is stopped. */
bool cache_invalidate_now(struct cache *cache, uint64_t ino, struct byte_range range);

/*
 * A drop waits for the answers to reads of its pages. So a worker may drop only pages of a file
 * with no readers, whose reads are refused at once, and only while other workers are left to do so.
 */
bool cache_worker_may_invalidate(const struct cache *cache, const struct cached_file *file);
void cache_invalidate_on_worker(struct cache *cache, struct cached_file *file,
                                struct byte_range range);

/* Has a thread carry out `drop`, from calloc(), and free it. The cache must not be stopped. */
void cache_queue_invalidation(struct cache *cache, struct cached_file *file,
                              struct page_task *task);

/* The same with a copy. If it cannot, it marks the file as stale and returns false. */
bool cache_try_invalidate(struct cache *cache, struct cached_file *file, struct page_task task);

/* The same for all pages. The file has handles, and no write through the cache is under way. */
bool cache_try_invalidate_all(struct cache *cache, struct cached_file *file,
                              struct cache_reply reply);
