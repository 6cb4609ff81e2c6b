/*
 * The allocator of one card's memory. It divides the arenas into chunks of 64 KiB, and uses each
 * chunk in one of three ways: whole; as a *class page*, cut into equal *cells* of 1 to 32 KiB for
 * short data; or as a page of the log of blobs. A *block* is a whole chunk or a cell. An *extent*
 * is a run of adjacent chunks, which can move in one transfer.
 *
 * Nothing here is thread-safe: the caller holds store->lock.
 */
#pragma once

#include "base/budget.h"
#include "device/device.h"

#define ALLOC_NONE UINT64_MAX
/*
 * The requests of one large O_DIRECT write arrive in any order, and up to this many chunks early.
 */
#define ALLOC_REORDER_CHUNKS 256

#define ALLOC_SMALLEST 1024U
#define ALLOC_CLASSES 6 /* 1 KiB to 32 KiB, by powers of two */

/* A chunk cut into equal cells. */
struct class_page {
    struct class_page *previous, *next; /* in the list of its class's pages that have a free cell */
    uint64_t chunk;
    uint64_t taken; /* a bit for each cell */
    uint32_t cell_bytes;
    uint8_t owner_count;
    bool draining;     /* its cells are being moved out, so it is in `draining_pages` instead */
    uint32_t owners[]; /* the placement in each cell that is taken; see alloc_set_owner() */
};

/* The limit, in chunks, on what the allocators of all cards may take together. */
struct alloc_limit {
    uint64_t most, taken;
};

struct alloc {
    struct budget *budget;
    struct alloc_limit *limit;
    unsigned card;
    uint64_t chunk_count; /* up to the end of the highest arena that ever existed */
    uint64_t present_chunks, free_chunks;
    uint64_t *absent; /* a bit for each chunk that is in no arena; it is also marked as taken */
    uint64_t used_bytes;
    uint64_t *taken;                              /* a bit for each chunk */
    uint64_t cursor;                              /* where the search for a new extent starts */
    uint64_t longest_run;                         /* no run of free chunks is longer */
    struct class_page **pages;                    /* by chunk; NULL unless it is cut into cells */
    struct class_page *open_pages[ALLOC_CLASSES]; /* by class: the pages that have a free cell */
    uint64_t open_cells[ALLOC_CLASSES];           /* by class: the free cells in those pages */
    struct class_page *draining_pages;
    uint32_t *blob_bytes; /* by chunk: the bytes that blobs take in it */
    uint64_t blob_pages, all_blob_bytes;
};

/* Where a chunk should go, so that files lie in long extents. */
struct alloc_hint {
    uint64_t after; /* the address that the file's previous chunk has or will have, or ALLOC_NONE */
    uint64_t span;  /* chunks that the file is expected to take from here on */
};

struct alloc_block {
    uint64_t address;
    uint32_t capacity;
};

/* Sets up an allocator that has no arena yet. `span` is the card's device_span(). */
int alloc_init(struct alloc *alloc, unsigned card, uint64_t span, struct alloc_limit *limit,
               struct budget *budget);
void alloc_destroy(struct alloc *alloc);

/* Raises the span from `before` to `span`. Returns false if memory runs out. */
bool alloc_extend(struct alloc *alloc, uint64_t before, uint64_t span);

static inline uint64_t alloc_chunk_of(uint64_t address)
{
    return device_address_on(address, 0) / CHUNK_BYTES;
}

static inline uint64_t alloc_address_of(const struct alloc *alloc, uint64_t chunk)
{
    return device_address_on(chunk * CHUNK_BYTES, alloc->card);
}

/* alloc_arenas.c */

/* Makes the absent chunks of an arena free, so that they can be allocated. */
void alloc_open_arena(struct alloc *alloc, struct device_range arena);

/* Makes the free chunks of an arena absent. Chunks that are in use stay so. */
void alloc_close_arena(struct alloc *alloc, struct device_range arena);

/* Returns how many of the arena's chunks are in use. */
uint64_t alloc_arena_load(const struct alloc *alloc, struct device_range arena);

/*
 * Takes a chunk to move another chunk's contents to, if possible just after the address `after`. It
 * ignores the limit. The caller must know that a chunk is free.
 */
uint64_t alloc_take_destination(struct alloc *alloc, uint64_t after);

/*
 * Transfers the cells or blobs of chunk `from` to chunk `to`, which came from
 * alloc_take_destination(), and frees `from`. The caller copies the data.
 */
void alloc_move_chunk(struct alloc *alloc, uint64_t from, uint64_t to);

/* alloc.c */

/* Returns the smallest size of block that holds `bytes`. It is never more than a chunk. */
uint32_t alloc_capacity_for(uint64_t bytes);

/*
 * Allocates a block of at least `capacity`, which is a value of alloc_capacity_for(). Returns false
 * if there is no room.
 */
bool alloc_take(struct alloc *alloc, uint32_t capacity, struct alloc_hint hint,
                struct alloc_block *block);

/* Frees a block. */
void alloc_give(struct alloc *alloc, struct alloc_block block);

/*
 * Enlarges a cell in place. Returns false unless it is the first cell of its page and the only one
 * in use.
 */
bool alloc_widen(struct alloc *alloc, struct alloc_block *block, uint32_t capacity);

/*
 * Notes that the file whose last whole chunk is at `address` has stopped growing, so that the room
 * left after it is offered to the next file.
 */
void alloc_end_extent(struct alloc *alloc, uint64_t address);

/* Returns how many blocks are in use in the chunk that holds `address`. */
unsigned alloc_neighbours(const struct alloc *alloc, uint64_t address);

/* Chunks that can still be taken. */
static inline uint64_t alloc_room(const struct alloc *alloc)
{
    return min_u64(alloc->free_chunks, sub_or_zero(alloc->limit->most, alloc->limit->taken));
}

/*
 * Starts emptying some class pages: marks pages as draining whose cells, about `most` in all, would
 * fit in the other pages of their classes. Returns whether it marked any. No cell is allocated from
 * a draining page until alloc_end_drain().
 */
bool alloc_begin_drain(struct alloc *alloc, uint64_t most);
void alloc_end_drain(struct alloc *alloc);

/*
 * Records the placement that owns a cell, so that the cell can be moved when its page is drained.
 * Does nothing for a whole chunk.
 */
static inline void alloc_set_owner(struct alloc *alloc, uint64_t address, uint32_t owner)
{
    struct class_page *page = alloc->pages[alloc_chunk_of(address)];
    if (page)
        page->owners[address % CHUNK_BYTES / page->cell_bytes] = owner;
}

/*
 * Takes one whole chunk and returns its number, or ALLOC_NONE. Unlike alloc_take() and
 * alloc_give(), these two do not update `used_bytes`.
 */
uint64_t alloc_take_chunk(struct alloc *alloc, struct alloc_hint hint);
void alloc_give_chunk(struct alloc *alloc, uint64_t chunk);

/*
 * Blobs (compressed chunks; see struct device_blob) are laid end to end, in a *log* whose pages are
 * arbitrary chunks. A blob that reaches the end of its page continues at the start of the next.
 * Size classes would waste a quarter of the space. The caller keeps track of the blobs' order, and
 * passes as `after` the end address of the preceding blob, or 0 for the first.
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

/*
 * Describes a blob of `bytes` that starts at `head` and, if it does not fit in that page, continues
 * in chunk number `tail_chunk`.
 */
struct device_blob blob_at(uint64_t head, uint64_t tail_chunk, uint32_t bytes);

/* Adds a blob at the end of the log. Returns false if there is no room. */
bool alloc_append_blob(struct alloc *alloc, uint64_t after, uint32_t bytes,
                       struct device_blob *blob);
void alloc_give_blob(struct alloc *alloc, struct device_blob blob);

/*
 * Moves a blob back to close the gap before it, and returns its new place. That needs no free
 * chunk, and may free one. The caller copies the data.
 */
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
