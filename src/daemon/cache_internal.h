/* What cache.c and cache_writes.c share. */
#pragma once

#include "daemon/cache.h"
#include "util/clock.h"

/* Once more than this has entered the page cache, the oldest ranges are evicted. */
#define BUDGET_BYTES (128 * MIB)
#define PAGE_BYTES (4 * KIB)
#define LOG_RANGES (2 * BUDGET_BYTES / PAGE_BYTES)
#define WAIT_TIME SECOND /* for the thread, which may in turn be waiting for a worker */

/* Records of direct writes: one for each worker, and for all that may await an answer. */
#define STOCK_WRITES (STAGING_HOLDERS + MAX_BACKGROUND)

/* A file's cache state counts its handles, and has this flag. */
#define STATE_HAS_PAGES ((uint64_t)1 << 63)

struct range {
    uint64_t ino, offset, length;
};

struct direct_write {
    struct direct_write *next, **link; /* among the unsettled, or the refused */
    struct direct_write *next_drop;
    struct inode *inode;
    struct range range;
    bool awaited;               /* stays among those until its pages are dropped */
    struct cache_answer answer; /* to be given then, if it has a request */
    bool stocked;               /* or else from the heap */
};

/*
 * Dropping pages waits for requests on them, so it is done by a thread of its own that holds no
 * lock meanwhile.
 */
struct cache {
    struct fuse_session *session;
    enum cache_mode mode;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t work, evicted;
    bool stopped;
    uint64_t rounds_begun, rounds_ended; /* of drops */
    struct direct_write *refused;        /* writes whose bytes may still be in the page cache */
    atomic_bool any_refused;             /* ever; read without the lock */
    struct direct_write *unsettled, *drops, *spare;
    unsigned unanswered;
    struct direct_write stock[STOCK_WRITES];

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

void cache_stock_records(struct cache *cache);
bool cache_has_refused_bytes(struct cache *cache, uint64_t ino);

/*
 * Under the lock. Has the range dropped soon, and then the answer given, if it has a request. False
 * without memory, or once the thread is stopped.
 */
bool cache_queue_refused(struct cache *cache, struct inode *inode, uint64_t offset, uint64_t length,
                         struct cache_answer answer);

/* The thread calls these two with the lock, and they let go of it while they wait. */

/* Fails, harmlessly, if the kernel has forgotten the file. */
void cache_drop_pages(struct cache *cache, struct range range);

/* Makes the drops that writes have queued, and gives the answers that waited for them. */
void cache_finish_writes(struct cache *cache);
