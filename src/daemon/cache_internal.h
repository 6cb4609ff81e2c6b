/* What cache.c, cache_fetches.c and cache_writes.c share. */
#pragma once

#include "daemon/cache.h"
#include "util/clock.h"

/* Once more than this has entered the page cache, the oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define PAGE_BYTES (4 * KIB)
#define LOG_RANGES (2 * BUDGET_BYTES / PAGE_BYTES)
#define LOG_FETCHES 1024
#define WAIT_TIME SECOND /* for a thread, which may in turn be waiting for a worker */

/* Records of writes: one for each worker, and for all that may await an answer. */
#define STOCK_WRITES (STAGING_HOLDERS + MAX_BACKGROUND)

/* A file's cache state counts its handles, and has these flags. */
#define STATE_HAS_PAGES ((uint64_t)1 << 63)
#define STATE_FETCHED ((uint64_t)1 << 62) /* since the last write through the cache */
#define STATE_HANDLES (STATE_FETCHED - 1)

struct range {
    uint64_t ino, offset, length;
};

/* A read that filled pages. */
struct fetch {
    struct range range;
    uint64_t number; /* these two as in struct wire_request */
    uint32_t thread;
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
    _Atomic uint64_t fetch_count; /* ever; read without the lock */
    struct fetch fetches[LOG_FETCHES];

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

/* Under the lock, once this thread's write of those bytes is stored. */
struct suspects cache_take_suspects(struct cache *cache, struct handle *handle, uint64_t start,
                                    uint64_t end);

void cache_stock_records(struct cache *cache);
bool cache_has_refused_bytes(struct cache *cache, uint64_t ino);

/* Under the lock. Has all the file's pages dropped soon, and by any open that comes before. */
void cache_drop_refused_pages(struct cache *cache, struct inode *inode);

/* The threads call these two with the lock, and they let go of it while they wait. */

/* Fails, harmlessly, if the kernel has forgotten the file. */
void cache_drop_pages(struct cache *cache, struct range range);

/* Makes the drops that writes have queued, and gives the answers that waited for them. */
void cache_finish_writes(struct dropper *dropper);
