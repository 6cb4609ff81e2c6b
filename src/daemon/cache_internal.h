/* What cache.c and the cache_*.c files share. */
#pragma once

#include <unistd.h>

#include "daemon/cache.h"
#include "util/clock.h"

/* Once more than this has entered the page cache, the oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define PAGE_BYTES ((uint64_t)getpagesize())
#define LOG_RANGES (2 * BUDGET_BYTES / (4 * KIB))
#define LOG_EVENTS 1024
#define DROP_BUCKETS 1024
#define WAIT_TIME SECOND /* for a thread, which may in turn be waiting for a worker */

/* For what is only slow. Giving up can undo a write: it is a last resort against a deadlock. */
#define LONG_WAIT_TIME (10 * SECOND)

/* Records of writes: for each worker, and each asynchronous write that may await an answer. */
#define STOCK_WRITES (STAGING_HOLDERS + MAX_BACKGROUND)

/* A file's cache state counts its handles, and has these flags. */
#define STATE_HAS_PAGES ((uint64_t)1 << 63)
#define STATE_FETCHED ((uint64_t)1 << 62) /* since the last write through the cache */
#define STATE_HANDLES (STATE_FETCHED - 1)

struct range {
    uint64_t ino, offset, length;
};

/* The start of a read that fills pages, or the end of a drop. */
struct page_event {
    struct range range;
    bool drop;
    union {
        uint64_t number; /* of a read's request */
        uint64_t begun;  /* see cache_log_drop() */
    };
};

/* The bytes of a write whose pages may hold older ones. None, unless `start` is below `end`. */
struct suspects {
    uint64_t start, end;
    bool end_unlocked; /* the write's last page was fetched after the write was sent */
};

struct cache_write {
    struct cache_write *next, **link; /* on one of the cache's lists, if `link` is set */
    struct cache_write *next_drop;
    struct inode *inode;
    struct range range;
    struct cache_answer answer;   /* to be given once its pages are dropped, if it has a request */
    struct cache_write **awaited; /* set to NULL then, if a thread is waiting */
    bool stocked;                 /* or else from the heap */

    uint64_t number; /* of its request, or for a write-back the count of those before it */

    /* Of a write through the cache: */
    bool through;
    uint64_t since;           /* the count of events before which it cannot have begun */
    struct suspects suspects; /* once it is stored */
};

/*
 * Dropping pages waits for requests on them, so it is done by a thread that is no worker and holds
 * no lock meanwhile.
 */
struct dropper {
    struct cache *cache;
    void (*serve)(struct dropper *dropper, const struct cache_write *write);
    pthread_t thread;
    bool started;

    /* Under the cache's lock: */
    pthread_cond_t work;
    struct cache_write *drops;
    const struct cache_write *dropping; /* NULL between drops */
};

struct cache {
    struct daemon *daemon;
    enum cache_mode mode;

    /*
     * The keeper evicts, and makes all drops that may have to wait for the reply to a write. The
     * mender makes those that cannot, so that a reply can wait for them. The attendant does that
     * waiting, since workers that all did would leave none for the reads in the mender's way.
     */
    struct dropper keeper, mender, attendant;

    pthread_mutex_t lock;    /* guards all below */
    pthread_cond_t progress; /* of drops and write-backs */
    bool stopped;
    struct cache_write *refused; /* writes whose bytes an open may still find in the page cache */
    atomic_bool any_refused;     /* ever; read without the lock */
    struct cache_write *unsettled, *writing_back, *spare;
    uint64_t write_backs; /* ever begun */
    unsigned unanswered;  /* of the keeper's */
    struct cache_write stock[STOCK_WRITES];
    _Atomic uint64_t event_count; /* ever; read without the lock */
    struct page_event events[LOG_EVENTS];
    uint64_t lost_fetch;               /* the highest number of a read that has left that log */
    uint64_t last_drops[DROP_BUCKETS]; /* that count after the last drop, by inode number */

    /*
     * Handles that can be mapped for writing. Their files are spared eviction, which would also
     * take a page that some read is filling through the mapping, and so lose those bytes. The table
     * has one handle of each file, or its chains could be of any length.
     */
    struct table mappable;
    struct handle anchor; /* keeps the table from being empty, so that adding cannot fail */
    struct budget budget;
    uint64_t evicting;          /* an inode number, or 0 */
    uint64_t first, end, bytes; /* of the log */
    struct range log[LOG_RANGES];
};

/* Those below are called under the lock, unless they say otherwise. */

/* cache_suspects.c */

/* `begun` is the count of events when the drop began. */
void cache_log_drop(struct cache *cache, struct range range, uint64_t begun);
struct suspects cache_find_suspects(const struct cache *cache, const struct cache_write *record);

/* cache_through.c: the attendant's work */
void cache_attend(struct dropper *dropper, const struct cache_write *write);

/* cache_writes.c */

/* These three with no lock. */
void cache_stock_records(struct cache *cache);
bool cache_has_refused_bytes(struct cache *cache, uint64_t ino);
void cache_reply_written(fuse_req_t req, ssize_t result);

/*
 * With `refused`, an open that comes before the drop has the kernel empty its cache. NULL without
 * memory, or once the threads are stopped.
 */
struct cache_write *cache_record_drop(struct cache *cache, struct inode *inode, uint64_t offset,
                                      uint64_t length, bool refused);

/* Those that are queued together are served last first. */
void cache_queue(struct dropper *dropper, struct cache_write *write);

/* Takes it off its list, gives its answer if it has one, and frees it. */
void cache_retire(struct cache *cache, struct cache_write *write);
