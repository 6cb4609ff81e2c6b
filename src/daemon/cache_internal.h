/* What cache.c, cache_suspects.c and cache_writes.c share. */
#pragma once

#include <unistd.h>

#include "daemon/cache.h"
#include "util/clock.h"

/* Once more than this has entered the page cache, the oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define PAGE_BYTES ((uint64_t)getpagesize())
#define LOG_RANGES (2 * BUDGET_BYTES / (4 * KIB))
#define LOG_EVENTS 1024
#define WAIT_TIME SECOND /* for a thread, which may in turn be waiting for a worker */

/* Records of writes: one for each worker, and for all that may await an answer. */
#define STOCK_WRITES (STAGING_HOLDERS + MAX_BACKGROUND)

/* A file's cache state counts its handles, and the disturbers among them, and has two flags. */
#define STATE_DISTURBER ((uint64_t)1 << 31)
#define STATE_FETCHED ((uint64_t)1 << 62) /* since the last write through the cache */
#define STATE_HAS_PAGES ((uint64_t)1 << 63)
#define STATE_HANDLES (STATE_DISTURBER - 1)
#define STATE_DISTURBERS (STATE_FETCHED - STATE_DISTURBER)

struct range {
    uint64_t ino, offset, length;
};

/* The start of a read that fills pages, or the end of a drop. */
struct page_event {
    struct range range;
    uint64_t number; /* these two of a read, as in struct wire_request */
    uint32_t thread;
    bool drop;
};

struct cache_write {
    struct cache_write *next, **link; /* among the unsettled or the refused, if `link` is set */
    struct cache_write *next_drop;
    struct inode *inode;
    struct range range;
    struct cache_answer answer; /* to be given once its pages are dropped, if it has a request */
    bool stocked;               /* or else from the heap */
};

/*
 * Dropping pages waits for requests on them, so it is done by a thread that is no worker and holds
 * no lock meanwhile.
 */
struct dropper {
    struct cache *cache;
    pthread_t thread;
    bool started;

    /* Under the cache's lock: */
    pthread_cond_t work;
    struct cache_write *drops;
    uint64_t rounds_begun, rounds_ended;
    struct range dropping; /* empty between drops */
};

struct cache {
    struct fuse_session *session;
    enum cache_mode mode;

    /*
     * The keeper also evicts. It may be waiting for the reply to a write, so the drops for which
     * such a reply waits are the mender's.
     */
    struct dropper keeper, mender;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t evicted;
    bool stopped;
    struct cache_write *refused; /* writes whose bytes an open may still find in the page cache */
    atomic_bool any_refused;     /* ever; read without the lock */
    struct cache_write *unsettled, *spare;
    unsigned unanswered;
    struct cache_write stock[STOCK_WRITES];
    _Atomic uint64_t event_count; /* ever; read without the lock */
    struct page_event events[LOG_EVENTS];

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

/* The bytes of a write whose pages may hold older ones. None, unless `start` is below `end`. */
struct suspects {
    uint64_t start, end;
    bool end_unlocked; /* the write's last page was fetched after the write was sent */
};

/* These two are called under the lock; the second once this thread's write is stored. */
void cache_log_drop(struct cache *cache, struct range range);
struct suspects cache_take_suspects(struct cache *cache, struct handle *handle, struct range write);

void cache_stock_records(struct cache *cache);
bool cache_has_refused_bytes(struct cache *cache, uint64_t ino);

/* Under the lock. Has all the file's pages dropped soon, and by any open that comes before. */
void cache_drop_refused_pages(struct cache *cache, struct inode *inode);

/* The threads call these two with the lock, and they let go of it while they wait. */

/* Fails, harmlessly, if the kernel has forgotten the file. */
void cache_drop_pages(struct dropper *dropper, struct range range);

/* Makes the drops that writes have queued, and gives the answers that waited for them. */
void cache_finish_writes(struct dropper *dropper);
