/* One card's memory in whole chunks, in size classes and in pages of blobs. The caller locks. */
#pragma once

#include "base/budget.h"
#include "device/device.h"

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
    uint8_t owner_count;
    bool draining; /* not among those pages, though it has a free cell: its cells are moving out */
    uint32_t owners[]; /* of the cells that are taken; see alloc_set_owner() */
};

/* On the chunks that the allocators of all cards take together. */
struct alloc_limit {
    uint64_t most, taken;
};

struct alloc {
    struct budget *budget;
    struct alloc_limit *limit;
    unsigned card;
    uint64_t chunk_count; /* up to the end of the last arena that there ever was */
    uint64_t present_chunks, free_chunks;
    uint64_t *absent; /* a bit for each chunk that is in no arena; it is also marked as taken */
    uint64_t used_bytes;
    uint64_t *taken;           /* a bit for each chunk */
    uint64_t cursor;           /* where the search for a new extent starts */
    uint64_t longest_run;      /* no run of free chunks is longer */
    struct class_page **pages; /* by chunk; NULL unless it is cut up */
    struct class_page *open_pages[ALLOC_CLASSES];
    uint64_t open_cells[ALLOC_CLASSES]; /* free ones, in those pages */
    struct class_page *draining_pages;
    uint32_t *blob_bytes; /* by chunk: what blobs take of it */
    uint64_t blob_pages, all_blob_bytes;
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

/* With no memory yet. `span` is a device_span(). */
int alloc_init(struct alloc *alloc, unsigned card, uint64_t span, struct alloc_limit *limit,
               struct budget *budget);
void alloc_destroy(struct alloc *alloc);

static inline uint64_t alloc_chunk_of(uint64_t address)
{
    return device_address_on(address, 0) / CHUNK_BYTES;
}

static inline uint64_t alloc_address_of(const struct alloc *alloc, uint64_t chunk)
{
    return device_address_on(chunk * CHUNK_BYTES, alloc->card);
}

/* alloc_arenas.c */

/* Makes the absent chunks of an arena free. */
void alloc_open_arena(struct alloc *alloc, struct device_range arena);

/* Makes its free chunks absent. */
void alloc_close_arena(struct alloc *alloc, struct device_range arena);

/* How many of its chunks are in use. */
uint64_t alloc_arena_load(const struct alloc *alloc, struct device_range arena);

/* A free chunk for the contents of another, whatever the limit. There must be one. */
uint64_t alloc_take_destination(struct alloc *alloc, uint64_t after);

/* Makes `to`, which is such a chunk, all that `from` was, and frees that. */
void alloc_move_chunk(struct alloc *alloc, uint64_t from, uint64_t to);

/* alloc.c */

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

/* How many blocks there are in the chunk of this one. */
unsigned alloc_neighbours(const struct alloc *alloc, uint64_t address);

/* Chunks that can still be taken. */
static inline uint64_t alloc_room(const struct alloc *alloc)
{
    return min_u64(alloc->free_chunks, sub_or_zero(alloc->limit->most, alloc->limit->taken));
}

/*
 * Marks pages as draining whose cells, about `most` in all, would fit in the other pages of their
 * classes. Returns whether there are any. No cell is taken from them until alloc_end_drain().
 */
bool alloc_begin_drain(struct alloc *alloc, uint64_t most);
void alloc_end_drain(struct alloc *alloc);

/* Notes whose block it is, if it is a cell, so that the cells of a draining page can be moved. */
static inline void alloc_set_owner(struct alloc *alloc, uint64_t address, uint32_t owner)
{
    struct class_page *page = alloc->pages[alloc_chunk_of(address)];
    if (page)
        page->owners[address % CHUNK_BYTES / page->cell_bytes] = owner;
}

/* For alloc_blobs.c. ALLOC_NONE if there is no chunk. */
uint64_t alloc_take_chunk(struct alloc *alloc, struct alloc_hint hint);
void alloc_give_chunk(struct alloc *alloc, uint64_t chunk);

/*
 * Blobs are laid end to end, as a log whose pages are any chunks; one that reaches the end of its
 * page goes on at the start of the next. Size classes would waste a quarter of the space. The
 * caller keeps the blobs' order, and gives as `after` the end of the blob before, or 0.
 */

#define ALLOC_BLOB_GRAIN 64U

static inline uint32_t blob_bytes(struct device_blob blob)
{
    return blob.head_bytes + blob.tail_bytes;
}

static inline uint32_t blob_capacity(uint32_t bytes)
{
    return (uint32_t)round_up(bytes, ALLOC_BLOB_GRAIN);
}

static inline uint64_t blob_end(struct device_blob blob)
{
    return blob.tail_bytes ? blob.tail + blob_capacity(blob.tail_bytes)
                           : blob.head + blob_capacity(blob.head_bytes);
}

/* The blob of `bytes` that starts at `head` and, if it must, goes on in the chunk `tail_chunk`. */
struct device_blob blob_at(uint64_t head, uint64_t tail_chunk, uint32_t bytes);

/* Adds a blob at the end of the log. Returns false if there is no room. */
bool alloc_append_blob(struct alloc *alloc, uint64_t after, uint32_t bytes,
                       struct device_blob *blob);
void alloc_give_blob(struct alloc *alloc, struct device_blob blob);

/* Closes the gap before a blob. That needs no free chunk, and may free one. */
struct device_blob alloc_slide_blob(struct alloc *alloc, uint64_t after, struct device_blob blob);

static inline bool alloc_chunk_taken(const struct alloc *alloc, uint64_t chunk)
{
    return alloc->taken[chunk / 64] >> chunk % 64 & 1;
}

/* Whether the chunk after the one at `address` is free. ALLOC_NONE is allowed. */
static inline bool alloc_follows(const struct alloc *alloc, uint64_t address)
{
    uint64_t chunk = alloc_chunk_of(address) + 1;
    return address != ALLOC_NONE && chunk < alloc->chunk_count && !alloc_chunk_taken(alloc, chunk);
}

static inline bool alloc_chunk_used(const struct alloc *alloc, uint64_t chunk)
{
    return (alloc->taken[chunk / 64] & ~alloc->absent[chunk / 64]) >> chunk % 64 & 1;
}
