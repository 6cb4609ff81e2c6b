/* Device memory in whole chunks and in size classes. The caller locks. */
#pragma once

#include "abi.h"
#include "util/budget.h"

#define ALLOC_NONE UINT64_MAX
/* The pieces of a large O_DIRECT call come in any order, and up to this far ahead of their turn. */
#define ALLOC_REORDER_CHUNKS 256

#define ALLOC_SMALLEST 1024U
#define ALLOC_CLASSES 6 /* 1 KiB to 32 KiB, by powers of two */

/* A chunk cut into equal cells. */
struct class_page {
    struct class_page *previous, *next; /* among the pages of its class that have a free cell */
    uint64_t chunk;
    uint64_t taken; /* a bit for each cell */
    uint32_t cell_bytes;
};

struct alloc {
    struct budget *budget;
    uint64_t chunk_count;
    uint64_t free_chunks;
    uint64_t used_bytes;
    uint64_t *taken;           /* a bit for each chunk */
    uint64_t cursor;           /* where the search for a new extent starts */
    uint64_t longest_run;      /* no run of free chunks is longer */
    struct class_page **pages; /* by chunk; NULL unless it is cut up */
    struct class_page *open_pages[ALLOC_CLASSES];
};

/* Where a chunk should go, so that files lie in long extents. */
struct alloc_hint {
    uint64_t after; /* where the file's chunk before it is or will be, or ALLOC_NONE */
    uint64_t span;  /* chunks that the file is expected to take from here on */
};

struct alloc_block {
    uint64_t address;
    uint32_t capacity;
};

int alloc_init(struct alloc *alloc, uint64_t bytes, struct budget *budget);
void alloc_destroy(struct alloc *alloc);

/* The smallest capacity that holds `bytes`, which is at most a chunk. */
uint32_t alloc_capacity_for(uint64_t bytes);

/* A block of at least `capacity`, a value of alloc_capacity_for(). Returns false if there is none.
 */
bool alloc_take(struct alloc *alloc, uint32_t capacity, struct alloc_hint hint,
                struct alloc_block *block);
void alloc_give(struct alloc *alloc, struct alloc_block block);

/* Widens a block where it lies, which is possible if it is alone at the start of its chunk. */
bool alloc_widen(struct alloc *alloc, struct alloc_block *block, uint32_t capacity);

/* The file whose last whole chunk is at `address` has stopped growing: let others follow it. */
void alloc_end_extent(struct alloc *alloc, uint64_t address);

static inline bool alloc_chunk_taken(const struct alloc *alloc, uint64_t chunk)
{
    return alloc->taken[chunk / 64] >> chunk % 64 & 1;
}
