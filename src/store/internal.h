/* What the files of this layer share. */
#pragma once

#include <pthread.h>

#include "store/alloc.h"
#include "store/store.h"

/* Where a chunk lies. Maps name it by handle, so moving a shared chunk would change only this. */
struct placement {
    uint64_t address; /* while unused, the next unused handle */
    uint32_t capacity;
    _Atomic uint32_t references; /* slots that name it, in nodes and in roots */
};

#define PLACEMENT_PAGE 1024U

struct store {
    struct device *device;
    struct budget *budget;
    struct streams *streams;

    pthread_mutex_t lock;   /* innermost; never held while waiting for the device */
    struct alloc alloc;     /* lock */
    uint32_t handle_count;  /* lock: all handles ever made, the null one included */
    uint32_t unused_handle; /* lock */
    size_t page_limit;
    struct placement **pages; /* of PLACEMENT_PAGE; they never move, so lookups take no lock */
};

/* store.c */

static inline struct placement *placement_of(const struct store *store, uint32_t handle)
{
    return &store->pages[handle / PLACEMENT_PAGE][handle % PLACEMENT_PAGE];
}

/* A handle with one reference, or 0 if there is no room. */
uint32_t placement_create(struct store *store, uint32_t capacity, struct alloc_hint hint);

/* The null handle is allowed in these two. */
void placement_hold(struct store *store, uint32_t handle);
void placement_drop(struct store *store, uint32_t handle);

/* See alloc_widen(). The caller has the only reference. */
bool placement_widen(struct store *store, uint32_t handle, uint32_t capacity);

/* chunk.c */

/* The part of a byte range that lies in its first chunk. */
struct piece {
    uint64_t index;
    uint32_t start, end;
};

static inline struct piece piece_at(uint64_t offset, uint64_t length)
{
    uint32_t start = (uint32_t)(offset % CHUNK_BYTES);
    return (struct piece){offset / CHUNK_BYTES, start,
                          start + (uint32_t)min_u64(length, CHUNK_BYTES - start)};
}

uint64_t slot_blocks(const struct store *store, struct slot slot);

/*
 * Makes a piece writable and gives its chunk's address. The caller must then queue new contents for
 * all of the piece. `coming` is how many bytes it will write from the piece on.
 */
int chunk_claim(struct store *store, struct store_file *file, struct piece piece, uint64_t coming,
                uint64_t *address);

/* Makes the chunk the file's own, with room up to the piece's end, and marks it reserved. */
int chunk_reserve(struct store *store, struct store_file *file, struct piece piece,
                  uint64_t coming);

/* Puts `slot` at `index`, taking a new reference to its placement. */
int chunk_set(struct store *store, struct store_file *file, uint64_t index, struct slot slot);

/* stream.c */

struct streams *streams_create(struct device *device);
void streams_destroy(struct streams *streams);
