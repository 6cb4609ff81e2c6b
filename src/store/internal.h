/*
 * What the files of the store share.
 *
 * Lock order, after the locks of files and of streams: store->turn, store->moves, store->layout,
 * a cache's lock, store->growing, reduction->decompress_cache_lock, spill->growing, store->lock.
 */
#pragma once

#include <pthread.h>

#include "store/alloc.h"
#include "store/export/export.h"
#include "store/residency/state.h"

/*
 * A *placement* records where one chunk's contents are, and how many references there are to it.
 * Maps name a placement by its *handle*, an index into store->pages, so moving a shared chunk
 * changes only this record. Handle 0 is null.
 */
struct placement {
    /*
     * The device address or, for a spilled chunk, the offset in the spill file. For a duplicate it
     * is the handle of the original, and for an unused placement the next unused handle.
     */
    uint64_t address;
    /* Bytes of device memory. An exported or spilled chunk would take them if it moved back. */
    uint32_t capacity : 24;
    uint32_t kind : 8;           /* an enum store_kind, or one of those below */
    _Atomic uint32_t references; /* map slots that name it, in nodes and in roots */
};

enum {
    /* Has the contents of another, which is raw or a blob. */
    PLACEMENT_DUPLICATE = STORE_KIND_COUNT,
    PLACEMENT_UNUSED,
};

#define PLACEMENT_PAGE 1024U

/*
 * The maintenance thread, which settles, compacts and gives memory back. Its state is under
 * store->lock.
 */
struct maintenance {
    pthread_t thread;
    pthread_cond_t wake;
    uint64_t wake_at;
    bool started, stop;
    uint64_t freed_bytes;   /* in cells and blobs, since the thread last compacted */
    uint64_t surplus_since; /* when an arena's worth was first seen to be free, or 0 */
};

/*
 * *Borrowed* arenas are those at the end of a card's list that a fixed (not elastic) volume has
 * allocated in order to go over its size.
 */
struct borrowing {
    uint64_t bytes, last_arena_bytes;
};

/*
 * See export/export.h. Fields change under both store->turn and store->lock, unless they say
 * otherwise.
 */
struct store_export {
    struct device_export memory; /* under store->turn */
    struct store_export_request request;
    uint64_t version, size;       /* of the file */
    uint32_t other_writers;       /* the union of the file's `other_writers` at each mapping */
    uint64_t growth;              /* the room that it takes beyond what the file took before */
    bool whole;                   /* it has all its pieces, with the file's bytes */
    uint32_t moved_in;            /* how many placements it has had */
    uint32_t placements, holders; /* under store->lock alone */
};

/* Fields are under store->lock. */
struct exports {
    struct store_export *list[DEVICE_EXPORTS]; /* by number; changed under store->turn too */
    struct store_export_usage usage;
    uint64_t card_bytes[DEVICE_MAX_CARDS];
    uint64_t promised_bytes; /* room that is set aside for the file that is moving in */
    uint64_t tidy_at;        /* when exports_tidy() has work, or 0 */
    bool tidying, stopped;

    /* The rest is under store->turn instead. */
    uint64_t retry_time; /* the pause before the next try to get or give memory */
    bool untrimmed;      /* a file has moved in, and the arenas are still too large for that */
    int64_t given_bytes[DEVICE_MAX_CARDS]; /* how much less each card has in arenas for exports */
};

struct store {
    struct device *device;
    struct budget *budget;
    struct streams *streams;
    struct reduction *reduction; /* NULL with neither compression nor deduplication */
    struct maintenance maintenance;

    unsigned cards;
    uint64_t arena_bytes; /* the size of each arena of an elastic volume; 0 for a fixed volume */
    uint64_t bounce_buffers, bounce_bytes;

    /* For dividing files among cards; see stripes.c. */
    uint64_t stripe_chunks;
    uint64_t weights[DEVICE_MAX_CARDS]; /* cumulative share of cards 0 to i, in 65,536ths */
    _Atomic uint64_t first_bytes;       /* bytes ever placed in the first stripes of files */

    pthread_mutex_t growing; /* held to add, release or list the device's arenas */
    _Atomic uint64_t refused_until[DEVICE_MAX_CARDS]; /* see arenas_refused() */

    pthread_mutex_t turn; /* held by whoever settles, compacts, resizes or checks */
    /* Threads waiting for `turn`; the maintenance thread lets them go first. */
    _Atomic unsigned waiting;
    uint64_t reclaims; /* how many times room has been reclaimed; under `turn` */

    /*
     * Chunks move only while both of these locks are held exclusively. `moves` is held shared by
     * store_forbid_moves(). `layout` is held shared from looking at a placement until the
     * operations on it are queued.
     */
    pthread_rwlock_t moves;
    pthread_rwlock_t layout;

    pthread_mutex_t lock;                  /* never held while waiting for the device */
    struct alloc allocs[DEVICE_MAX_CARDS]; /* under `lock` */
    struct alloc_limit limit;              /* under `lock` */
    /* The volume's size, and how much may be used beyond it at the moment. Under `lock`. */
    uint64_t total_bytes, excess_bytes;
    struct borrowing borrowed[DEVICE_MAX_CARDS]; /* changed under both `growing` and `lock` */
    struct exports exports;
    struct residency residency;
    uint32_t handle_count;  /* all handles ever made, the null one included; under `lock` */
    uint32_t unused_handle; /* the head of the list of unused handles; under `lock` */
    size_t page_limit;
    /* Pages of PLACEMENT_PAGE placements. They never move, so looking one up takes no lock. */
    struct placement **pages;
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

/*
 * Brings store->limit up to date. On a volume that is over its size, the limit becomes what is
 * already taken, so that the reducer can still reuse the chunks that it frees. The caller holds
 * store->lock.
 */
void store_update_limit(struct store *store);

/* The most device memory that changes may bring the volume to. The caller holds store->lock. */
uint64_t store_allowed_bytes(const struct store *store);

/* The bytes in allocated blocks, blobs and exports. The caller holds store->lock. */
uint64_t store_used_bytes(const struct store *store);

/* The bytes that are free but lie in partly used chunks. The caller holds store->lock. */
uint64_t store_stranded_bytes(const struct store *store);

/* Lock and unlock store->turn, taking priority over the maintenance thread. */
void store_lock_reclaim(struct store *store);
void store_unlock_reclaim(struct store *store);

/*
 * Lock and unlock both store->moves and store->layout exclusively, which keeps out everything that
 * could look at a placement or change one.
 */
void store_lock_moves(struct store *store);
void store_unlock_moves(struct store *store);

/* placement.c */

static inline struct placement *placement_of(const struct store *store, uint32_t handle)
{
    return &store->pages[handle / PLACEMENT_PAGE][handle % PLACEMENT_PAGE];
}

/*
 * Returns the placement that holds the contents: a duplicate's original, or else `handle` itself.
 */
static inline uint32_t placement_resolve(const struct store *store, uint32_t handle)
{
    const struct placement *placement = placement_of(store, handle);
    return placement->kind == PLACEMENT_DUPLICATE ? (uint32_t)placement->address : handle;
}

/* Whether the contents lie at the placement's address as they are. */
static inline bool placement_is_plain(const struct placement *placement)
{
    return placement->kind == STORE_RAW || placement->kind == STORE_EXPORTED;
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

/* Returns the handle of a new placement with one reference, or 0. The caller holds store->lock. */
uint32_t placement_new(struct store *store, enum store_kind kind, struct alloc_block block);

/*
 * Creates a raw placement with one reference, on `card` if that has room and otherwise on another.
 * Returns its handle, or 0 if no card has room.
 */
uint32_t placement_create(struct store *store, unsigned card, uint32_t capacity,
                          struct alloc_hint hint);

/*
 * Creates up to `most` placements of whole chunks that lie end to end after `hint.after`. Returns
 * how many, which may be 0.
 */
uint32_t placement_create_extent(struct store *store, struct alloc_hint hint, uint32_t *handles,
                                 uint32_t most);

/*
 * Creates a placement for a chunk that has been copied to `block` in an export. Returns its handle,
 * or 0 if host memory runs out.
 */
uint32_t placement_create_exported(struct store *store, struct store_export *export,
                                   struct alloc_block block);

/*
 * Take and release a reference. The last release frees the placement. Both accept the null handle.
 */
void placement_hold(struct store *store, uint32_t handle);
void placement_put(struct store *store, uint32_t handle);

/*
 * Whether exactly one slot refers to the placement, and it has no duplicates. False for the null
 * handle.
 */
bool placement_exclusive(const struct store *store, uint32_t handle);

/*
 * The placement's device memory divided by the number of its references and duplicates, rounded up.
 * It is 0 for an exported chunk, whose memory is not freed with it.
 */
uint32_t placement_bytes_per_user(const struct store *store, uint32_t handle);

/* Frees a raw placement's device memory. The caller holds store->lock. */
void placement_give_block(struct store *store, uint32_t handle);

/* Frees a placement's device memory and its handle. The caller holds store->lock. */
void placement_free(struct store *store, uint32_t handle);

/* See alloc_widen(). The placement must be raw and exclusive. */
bool placement_widen(struct store *store, uint32_t handle, uint32_t capacity);

/*
 * Queues a copy of part of the placement's contents to the address `to`, decompressing if need be.
 * The contents must be resident.
 */
void placement_copy(struct store *store, uint64_t to, uint32_t handle, uint32_t offset,
                    uint64_t length);

/*
 * Whether the placement's first `length` bytes are poisoned; for a blob, whether any of it is. The
 * placement must not be a duplicate.
 */
bool placement_poisoned(struct store *store, uint32_t handle, uint32_t length);

/*
 * backlog.c and duplicates.c. These do nothing on a volume with neither compression nor
 * deduplication.
 */

/*
 * The count of rewrites (see struct detail) that the placement would have after another write. It
 * is 0 for the null handle.
 */
unsigned backlog_rewrites(struct store *store, uint32_t handle);

/*
 * Puts the slot's placement, which must be plain and exclusive, in the backlog, unless it is
 * reserved or exported. Call this before its new contents are queued.
 */
void backlog_add(struct store *store, const struct store_file *file, struct slot slot,
                 unsigned rewrites);

#define NO_OWNER ((uid_t)-1) /* the owner of a file's chunks while chown is under way */

/* Whether files of `owner` may share the placement. Without deduplication they always may. */
bool duplicates_owned_by(struct store *store, uint32_t handle, uid_t owner);

/* Notes that a second file now refers to the placement, so that an fsync of either settles it. */
void backlog_share(struct store *store, uint32_t handle);

/*
 * If the slot has the only reference to a duplicate, and only that duplicate keeps its original
 * alive, points the slot at the original and frees the duplicate.
 */
void duplicates_collapse(struct store *store, struct slot *slot);

/* compact.c */

enum effort {
    EFFORT_CHEAP,  /* reclaim what takes little copying */
    EFFORT_ENOUGH, /* stop once a chunk is free */
    EFFORT_ALL,
};

/* Frees whole chunks by moving cells and blobs together. The caller holds store->turn. */
void compact(struct store *store, enum effort effort);

/*
 * Does one step of emptying class pages, and returns whether it freed a chunk. The caller holds
 * store_lock_moves(), but not store->lock.
 */
bool compact_cells(struct store *store, struct alloc *alloc);

/* stripes.c */

void stripes_init(struct store *store);

/*
 * Chooses the card for chunk `index` of a file, and shortens the hint's span to the end of the
 * stripe.
 */
unsigned stripes_choose(struct store *store, uint64_t index, uint32_t capacity,
                        struct alloc_hint *hint);

/* arenas.c */

void arenas_init(struct store *store);

/* Returns how many arenas the card has. The caller holds store->growing. */
size_t arenas_count(const struct store *store, unsigned card);

/*
 * Gives the card's arenas from index `first` on to its allocator. The caller holds store->growing.
 */
void arenas_open(struct store *store, unsigned card, size_t first);

/* Allocates arenas of `bytes` on the card, and opens them. The caller holds store->growing. */
bool arenas_add(struct store *store, unsigned card, uint64_t bytes);

/*
 * Call this after a resize: only what the device holds beyond `capacity` still counts as borrowed.
 * The caller holds store->growing.
 */
void arenas_recount_borrowed(struct store *store, uint64_t capacity);

/*
 * On a volume that is elastic or may go over its size, adds an arena to the card if it is out of
 * free chunks. Returns true if the volume may take another chunk and the card now has one.
 */
bool arenas_grow(struct store *store, unsigned card);

/* Whether arenas_grow() has failed for lack of memory on this card a moment ago. */
bool arenas_refused(const struct store *store, unsigned card);

/* Whether enough is free for the volume to give an arena back. The caller holds store->lock. */
bool arenas_surplus(const struct store *store);

/*
 * Empties some arenas and gives them back to the driver. Returns whether there were any. The caller
 * holds store->turn.
 */
bool arenas_shrink(struct store *store);

/* export/ */

/*
 * How much less a fixed volume holds than it should, because it could not get back the memory of an
 * export. The caller holds store->lock.
 */
uint64_t balance_missing_bytes(const struct store *store);

/* Call this, with store->lock held, when a placement at that address in an export is freed. */
void exports_forget_placement(struct store *store, uint64_t address);

/* Like exports_forget_placement(), for a placement that moves to the spill file. */
void exports_let_go(struct store *store, uint32_t handle);

/* The bytes from an address in an export to the end of its file. */
uint64_t exports_rest(const struct store *store, uint64_t address);

/* Whether the placement is in an export that has a holder. The caller holds store->lock. */
bool exports_have_holders(const struct store *store, const struct placement *placement);

/* Whether any export has a placement. The caller holds store->lock. */
bool exports_have_chunks(const struct store *store);

/* Keeps the exports of a lost device from getting new holders. The caller holds store->turn. */
void exports_spoil(struct store *store);

/*
 * Frees the exports without a holder whose files have changed or gone and, with `for_room`, those
 * that take much more room than their files did. Returns whether the volume gained room. The caller
 * holds store->turn.
 */
bool exports_tidy(struct store *store, bool for_room);

/* Whether exports_tidy() has work now. The caller holds store->lock. */
bool exports_tidy_due(const struct store *store);

/* Frees the exports that are left when no file is. */
void exports_destroy(struct store *store);

/* maintenance.c */

int maintenance_start(struct store *store);
void maintenance_stop(struct store *store);
bool maintenance_stopping(struct store *store);

/* Call this, with store->lock held, after anything that may give the thread work sooner. */
void maintenance_poke(struct store *store);

/* chunk.c. For all that take a store, the caller holds store->layout. */

/* The bytes [start, end) of chunk `index` of a file. */
struct piece {
    uint64_t index;
    uint32_t start, end;
};

/* Returns the part of a byte range that lies in the range's first chunk. */
static inline struct piece piece_at(uint64_t offset, uint64_t length)
{
    uint32_t start = (uint32_t)(offset % CHUNK_BYTES);
    return (struct piece){offset / CHUNK_BYTES, start,
                          start + (uint32_t)min_u64(length, CHUNK_BYTES - start)};
}

/* What a slot adds to its file's `blocks`. */
uint64_t slot_blocks(const struct store *store, struct slot slot);

/*
 * Makes a piece writable, by allocating, enlarging or unsharing its chunk, and gives the chunk's
 * address. The caller must then queue new contents for all of the piece. `coming` is how many bytes
 * it will write from the start of the piece on. After -ENOSPC, spill_rewrite() may still succeed.
 */
int chunk_prepare_write(struct store *store, struct store_file *file, struct piece piece,
                        uint64_t coming, uint64_t *address);

/* Like chunk_prepare_write(), for a hole that will never be written again. */
int chunk_place_exactly(struct store *store, struct store_file *file, struct piece piece,
                        uint64_t coming, uint64_t *address);

/*
 * Call this after chunk_prepare_write() on the whole of chunk `index`. It also prepares some of the
 * holes in the `coming` bytes that follow, as far as they can lie end to end with that chunk, and
 * returns their size in bytes. This is many times quicker than preparing them one by one.
 */
uint64_t chunk_prepare_following(struct store *store, struct store_file *file, uint64_t index,
                                 uint64_t coming);

/* Unshares the chunk, gives it room up to the piece's end, and marks it as reserved. */
int chunk_reserve(struct store *store, struct store_file *file, struct piece piece,
                  uint64_t coming);

/*
 * After a change of owner: unshares the chunk, and has it settled again for the file's new owner.
 */
int chunk_adopt(struct store *store, struct store_file *file, uint64_t index);

/*
 * Undoes chunk_reserve(). `room` is the capacity that the chunk had reserved before, or 0. The
 * chunk stays raw.
 */
void chunk_unreserve(struct store *store, struct store_file *file, uint64_t index, uint32_t room);

/* A lower bound on what chunk_reserve() would add to the bytes in use. */
int64_t chunk_reserve_cost(const struct store *store, const struct store_file *file,
                           struct piece piece);

/* Puts `slot` at `index`, taking a new reference to its placement. */
int chunk_set(struct store *store, struct store_file *file, uint64_t index, struct slot slot);

/* stream.c */

struct streams *streams_create(struct device *device);
void streams_destroy(struct streams *streams);

/* read.c */

/*
 * If the range lies within one blob that is not in the decompress cache, queues a read of that blob
 * into `compressed` and returns its size. Otherwise returns 0.
 */
uint32_t store_read_blob(struct store *store, const struct store_file *file, uint64_t offset,
                         uint64_t length, char *compressed, struct device_wait *wait);
