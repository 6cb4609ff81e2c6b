/*
 * What the files of this layer share.
 *
 * Lock order, after the locks of files and of streams: turn, pins, layout, growing, decompress
 * cache, lock.
 */
#pragma once

#include <pthread.h>

#include "store/alloc.h"
#include "store/store.h"

/* Where a chunk lies. Maps name it by handle, so moving a shared chunk changes only this. */
struct placement {
    uint64_t address; /* for a duplicate, its original; while unused, the next unused handle */
    uint32_t capacity : 24;      /* of device memory */
    uint32_t kind : 8;           /* an enum store_kind, or one of those below */
    _Atomic uint32_t references; /* slots that name it, in nodes and in roots */
};

enum {
    PLACEMENT_DUPLICATE = STORE_KIND_COUNT, /* stands for another, which is raw or a blob */
    PLACEMENT_UNUSED,
};

#define PLACEMENT_PAGE 1024U

/* The thread that settles, compacts and gives memory back. Under store->lock. */
struct maintenance {
    pthread_t thread;
    pthread_cond_t wake;
    uint64_t wake_at;
    bool started, stop;
    uint64_t freed_bytes;   /* in cells and blobs, since it last compacted */
    uint64_t surplus_since; /* when an arena's worth was first seen to be free; or 0 */
};

/* The arenas at the end of a card's list that a fixed volume has taken to go over its size. */
struct borrowing {
    uint64_t bytes, last_arena_bytes;
};

struct store {
    struct device *device;
    struct budget *budget;
    struct streams *streams;
    struct reduction *reduction; /* NULL with neither compression nor deduplication */
    struct maintenance maintenance;

    unsigned cards;
    uint64_t arena_bytes; /* of an elastic volume's; 0 if it is fixed */
    uint64_t bounce_buffers, bounce_bytes;

    uint64_t stripe_chunks;
    uint64_t weights[DEVICE_MAX_CARDS]; /* of the cards up to each, in 65,536ths */
    _Atomic uint64_t first_bytes;       /* ever placed in first stripes */

    pthread_mutex_t growing; /* for the device's arenas */
    _Atomic uint64_t refused_until[DEVICE_MAX_CARDS];

    pthread_mutex_t turn;     /* of whoever settles or compacts */
    _Atomic unsigned waiting; /* for a turn; the reducer's thread lets them go first */
    uint64_t reclaims;        /* turn: times that room was won */

    /* Chunks move only with both held exclusively. */
    pthread_rwlock_t moves; /* see store_forbid_moves() */
    pthread_rwlock_t
        layout; /* shared from looking at a placement until its operations are queued */

    pthread_mutex_t lock;                  /* never held while waiting for the device */
    struct alloc allocs[DEVICE_MAX_CARDS]; /* lock */
    struct alloc_limit limit;              /* lock */
    uint64_t total_bytes, excess_bytes;    /* lock: the size, and what may be used beyond it now */
    struct borrowing borrowed[DEVICE_MAX_CARDS]; /* changed under both `growing` and the lock */
    uint32_t handle_count;  /* lock: all handles ever made, the null one included */
    uint32_t unused_handle; /* lock */
    size_t page_limit;
    struct placement **pages; /* of PLACEMENT_PAGE; they never move, so lookups take no lock */
};

/* store.c */

static inline void store_lock_layout_shared(struct store *store)
{
    pthread_rwlock_rdlock(&store->layout);
}

static inline void store_unlock_layout(struct store *store)
{
    pthread_rwlock_unlock(&store->layout);
}

static inline struct alloc *alloc_at(struct store *store, uint64_t address)
{
    return &store->allocs[device_card_of(address)];
}

/* These three are under the lock. */

/* Brings `limit` up to date. Over the size it is what is taken, so that the reducer can still work.
 */
void store_update_limit(struct store *store);

uint64_t store_used_bytes(const struct store *store);
uint64_t store_stranded_bytes(const struct store *store);

/* Ahead of the maintenance's thread. */
void store_take_turn(struct store *store);
void store_end_turn(struct store *store);

/* Keeps out all that could look at a placement or change one. */
void store_lock_moves(struct store *store);
void store_unlock_moves(struct store *store);

/* placement.c */

static inline struct placement *placement_of(const struct store *store, uint32_t handle)
{
    return &store->pages[handle / PLACEMENT_PAGE][handle % PLACEMENT_PAGE];
}

/* The placement that has the contents. */
static inline uint32_t placement_resolve(const struct store *store, uint32_t handle)
{
    const struct placement *placement = placement_of(store, handle);
    return placement->kind == PLACEMENT_DUPLICATE ? (uint32_t)placement->address : handle;
}

static inline struct alloc_block placement_block(const struct placement *placement)
{
    return (struct alloc_block){placement->address, placement->capacity};
}

static inline void placement_set(struct placement *placement, unsigned kind,
                                 struct alloc_block block)
{
    placement->address = block.address;
    placement->capacity = block.capacity & 0xffffff;
    placement->kind = kind & 0xff;
}

/* A raw one with one reference, on that card if it has room; or 0 if none has. */
uint32_t placement_create(struct store *store, unsigned card, uint32_t capacity,
                          struct alloc_hint hint);

/* Whole chunks that lie end to end after `hint.after`. Returns how many; they may be none. */
uint32_t placement_create_extent(struct store *store, struct alloc_hint hint, uint32_t *handles,
                                 uint32_t most);

/* The null handle is allowed in these three. */
void placement_hold(struct store *store, uint32_t handle);
void placement_put(struct store *store, uint32_t handle);

/* Whether one slot alone reaches it. */
bool placement_exclusive(const struct store *store, uint32_t handle);

/* Its memory, divided among all that keep it and rounded up. */
uint32_t placement_bytes_per_user(const struct store *store, uint32_t handle);

/* Under the lock: frees a raw one's memory. */
void placement_give_block(struct store *store, uint32_t handle);

/* Under the lock: frees its memory and its handle. */
void placement_free(struct store *store, uint32_t handle);

/* See alloc_widen(). The placement is raw and exclusive. */
bool placement_widen(struct store *store, uint32_t handle, uint32_t capacity);

/* Queues a copy of some of its contents, whatever its kind. */
void placement_copy(struct store *store, uint64_t to, uint32_t handle, uint32_t offset,
                    uint64_t length);

/* Of its first `length` bytes. The placement is no duplicate. */
bool placement_poisoned(struct store *store, uint32_t handle, uint32_t length);

/* backlog.c and duplicates.c. These do nothing on a volume that does not compress. */

/* The heat that a write would give it. The null handle is allowed. */
unsigned backlog_rewrites(struct store *store, uint32_t handle);

/* Before new contents are queued for the slot's placement, which is raw and exclusive. */
void backlog_add(struct store *store, const struct store_file *file, struct slot slot,
                 unsigned rewrites);

#define NO_OWNER ((uid_t)-1) /* of a chunk whose file is changing hands */

/* Whether files of that owner may share it: always, without deduplication. */
bool duplicates_owned_by(struct store *store, uint32_t handle, uid_t owner);

/* Another file now has it too. */
void backlog_share(struct store *store, uint32_t handle);

/* If the slot alone keeps a duplicate, and that alone its original, gives it the original. */
void duplicates_collapse(struct store *store, struct slot *slot);

/* compact.c */

enum effort {
    EFFORT_CHEAP,  /* all that is won with little copying */
    EFFORT_ENOUGH, /* until a chunk is free */
    EFFORT_ALL,
};

/* Under store->turn. */
void compact(struct store *store, enum effort effort);

/* One step, under store_lock_moves() alone. Returns whether it freed a chunk. */
bool compact_cells(struct store *store, struct alloc *alloc);

/* stripes.c */

void stripes_init(struct store *store);

/* The card for a file's chunk. Fits the hint's span to its stripe. */
unsigned stripes_choose(struct store *store, uint64_t index, uint32_t capacity,
                        struct alloc_hint *hint);

/* arenas.c */

void arenas_init(struct store *store);

/* Under store->growing. The second gives the allocator the card's arenas from `first` on. */
size_t arenas_count(const struct store *store, unsigned card);
void arenas_open(struct store *store, unsigned card, size_t first);

/* Likewise, after a resize: only what the device holds beyond `capacity` is still borrowed. */
void arenas_recount_borrowed(struct store *store, uint64_t capacity);

/*
 * Gives that card a free chunk if it has none, on a volume that is elastic or may go over its
 * size. Returns whether it has.
 */
bool arenas_grow(struct store *store, unsigned card);

/* Whether that has just failed for want of memory. */
bool arenas_refused(const struct store *store, unsigned card);

/* Under the lock: whether the volume could give an arena back. */
bool arenas_surplus(const struct store *store);

/* Under the turn: gives some back. Returns whether it did. */
bool arenas_shrink(struct store *store);

/* maintenance.c */

int maintenance_start(struct store *store);
void maintenance_stop(struct store *store);
bool maintenance_stopping(struct store *store);

/* Under the lock, after anything that may give the thread work sooner. */
void maintenance_poke(struct store *store);

/* chunk.c; under store->layout */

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
int chunk_prepare_write(struct store *store, struct store_file *file, struct piece piece,
                        uint64_t coming, uint64_t *address);

/*
 * After claiming a whole chunk: claims some of the holes among the `coming` bytes that follow it,
 * if they can lie end to end with it. Returns their bytes. This is many times quicker than one by
 * one.
 */
uint64_t chunk_prepare_following(struct store *store, struct store_file *file, uint64_t index,
                                 uint64_t coming);

/* Makes the chunk the file's own, with room up to the piece's end, and marks it reserved. */
int chunk_reserve(struct store *store, struct store_file *file, struct piece piece,
                  uint64_t coming);

/* Makes a chunk that was another owner's the file's own, and has it settled anew. */
int chunk_adopt(struct store *store, struct store_file *file, uint64_t index);

/* Undoes chunk_reserve(). `room` is what the chunk had reserved before, if anything. It is left
 * raw. */
void chunk_unreserve(struct store *store, struct store_file *file, uint64_t index, uint32_t room);

/* What chunk_reserve() would add to the bytes in use, or less. */
int64_t chunk_reserve_cost(const struct store *store, const struct store_file *file,
                           struct piece piece);

/* Puts `slot` at `index`, taking a new reference to its placement. */
int chunk_set(struct store *store, struct store_file *file, uint64_t index, struct slot slot);

/* stream.c */

struct streams *streams_create(struct device *device);
void streams_destroy(struct streams *streams);

/* read.c */

/*
 * Queues the fetch of a blob into `compressed`, if the range lies in that one and is not
 * decompressed on the device already. Returns the blob's bytes, or else 0.
 */
uint32_t store_read_blob(struct store *store, const struct store_file *file, uint64_t offset,
                         uint64_t length, char *compressed, struct device_wait *wait);
