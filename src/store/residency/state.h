/* The part of struct store that this folder looks after. residency.h explains the words. */
#pragma once

#include <pthread.h>

#include "store/alloc.h"
#include "store/residency/cache.h"

#define NO_LIMIT UINT64_MAX
#define HOST_BUFFERS 16
#define WANTED_CHUNKS 4096U

/* The reasons for which chunks may take less device memory than the volume's size. */
enum ceiling {
    CEILING_OPTION,  /* store_residency.most_bytes */
    CEILING_RELEASE, /* store_release(), or a card that had no more */
    CEILING_SLEEP,
    CEILING_YIELD, /* see keep_free.c */
    CEILING_COUNT,
};

struct spill {
    pthread_mutex_t growing; /* held to allocate or free the file's space on the disk */
    int fd;                  /* -1 if there is none; changes under store_lock_moves() */
    char *folder;            /* under store->turn */
    _Atomic uint64_t next_warning;

    /* The rest is under store->lock. Addresses are offsets in the file. */
    struct alloc alloc;
    struct alloc_limit limit;
    uint64_t span, last;  /* the bytes that `alloc` has tables for, and the last chunk taken */
    uint64_t bytes;       /* the device memory that the spilled chunks would take */
    uint64_t freed_bytes; /* since the file was last trimmed */
};

/* A spilled chunk that was read, and deserves the room of any chunk whose use is below `use`. */
struct wanted_chunk {
    uint32_t handle;
    uint64_t use;
};

struct residency {
    struct store_residency settings;
    _Atomic dev_t volume;
    atomic_bool expendable; /* the device holds no file's only copy */
    atomic_bool limited;    /* the volume is backed, or `limit` is below its size */
    _Atomic uint64_t hits, misses;
    _Atomic uint32_t read_failures;
    _Atomic uint64_t stuck_until; /* store_expect() has just found nothing to evict */
    struct spill spill;

    /* Parallel to store->pages, or NULL; see use.c. It is set under store_lock_moves(). */
    struct use_page **pages;
    uint64_t started;

    /* Under store->turn. */
    uint64_t ceilings[CEILING_COUNT];
    bool waking; /* between store_wake() and store_reclaim() */
    char *move_buffer;
    uint64_t retry_time; /* the pause before the next try to revive the device */
    struct keep_free *keep_free;

    /* Under store->lock. */
    uint64_t limit;     /* the ceiling that is in force; changed under store->turn too */
    uint64_t adjust_at; /* when residency_adjust() has work, or 0 */
    unsigned scratch_users;
    bool has_damage; /* a cache has a chunk that did not arrive */
    struct store_cache *caches;
    uint64_t cached_bytes, kept_bytes;
    struct wanted_chunk wanted[WANTED_CHUNKS];
    uint32_t wanted_count;

    /* See buffers.c. */
    pthread_mutex_t buffers_lock;
    char *buffers;
    bool buffers_tried;
    uint32_t buffers_taken; /* a bit for each */
};
