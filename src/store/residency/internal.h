/* What the files of this folder share with each other, and with the rest of the store. */
#pragma once

#include "base/clock.h"
#include "store/reduction.h"

/* buffers.c */

#define HOST_BUFFER_BYTES (2 * MIB)
#define MOVE_BUFFER_BYTES (16 * MIB)

/* Returns HOST_BUFFER_BYTES that suit O_DIRECT, or NULL. It never waits for another user. */
char *buffer_get(struct store *store);
void buffer_put(struct store *store, char *buffer);

/* Returns MOVE_BUFFER_BYTES of pinned memory, or NULL. The caller holds store->turn. */
char *buffer_for_moves(struct store *store);

/* Puts bytes from the host at the target, and waits for that. A failure goes to `wait`. */
void buffer_deliver(struct store *store, struct store_target target, const char *bytes,
                    size_t length, struct device_wait *wait);

static inline struct store_target target_after(struct store_target target, uint64_t bytes)
{
    return (struct store_target){target.data ? target.data + bytes : NULL, target.address + bytes};
}

/* use.c */

/*
 * A placement's *use* is a number that orders placements for eviction, the lowest first. From the
 * top, its bits say whether it is hot, when it was last used, and in which pass.
 */
#define USE_HOT ((uint64_t)1 << 63)
#define PASS_BITS 8
#define PASS_MASK ((1U << PASS_BITS) - 1)

/* Within one pass, reads of a chunk count as one unless they are this many microseconds apart. */
#define SAME_READ_TIME (SECOND / MICROSECOND)

struct use_page {
    _Atomic uint64_t uses[PLACEMENT_PAGE];
    /* On a backed volume, the slot that names each placement, if one does. Under store->lock. */
    struct cache_slot {
        struct store_cache *cache;
        uint64_t index;
    } slots[PLACEMENT_PAGE];
};

static inline _Atomic uint64_t *use_of(const struct store *store, uint32_t handle)
{
    return &store->residency.pages[handle / PLACEMENT_PAGE]->uses[handle % PLACEMENT_PAGE];
}

static inline struct cache_slot *cache_slot_of(const struct store *store, uint32_t handle)
{
    return &store->residency.pages[handle / PLACEMENT_PAGE]->slots[handle % PLACEMENT_PAGE];
}

/* The placement whose use counts for a slot: a cache evicts slots, and spilling moves contents. */
static inline uint32_t use_handle(const struct store *store, uint32_t handle)
{
    return store->residency.settings.backed ? handle : placement_resolve(store, handle);
}

/* Starts recording uses. Returns false if memory runs out. The caller holds store->turn. */
bool use_start(struct store *store);
void use_destroy(struct store *store);

/* Makes sure that a page of placements has its uses. The caller holds store->lock. */
bool use_add_page(struct store *store, size_t page);

/* The use of a chunk that is not hot and is read now in `pass`, or with 0, has not been read yet.
 */
uint64_t use_now(const struct store *store, uint8_t pass);

/*
 * Records a read or a rewrite of the placement, at a use_now(). Returns what its use was before.
 * Uses must be recorded, and moves must be excluded.
 */
static inline uint64_t use_record(const struct store *store, uint32_t handle, uint64_t now)
{
    _Atomic uint64_t *use = use_of(store, handle);
    uint64_t before = atomic_load_explicit(use, memory_order_relaxed);
    bool first = !(before & (USE_HOT | PASS_MASK));
    bool again = (before ^ now) & PASS_MASK ||
                 sub_or_zero(now, before & ~USE_HOT) >> PASS_BITS > SAME_READ_TIME;
    if (first || again)
        atomic_store_explicit(use, first ? now : now | USE_HOT, memory_order_relaxed);
    return before;
}

/* use_record() for a read of a spilled chunk, which may then be brought in. */
void use_record_miss(struct store *store, uint32_t handle, uint64_t now);

/* Makes the resident chunks of the file hot, and the last to be evicted. */
void use_promote(struct store *store, const struct store_file *file);

/* spill_file.c */

#define SPILL_BLOCK_BYTES (4 * KIB) /* the least that a chunk takes, and what O_DIRECT needs */

void spill_init(struct spill *spill, struct budget *budget);
void spill_destroy(struct spill *spill);

/*
 * Resolves a folder that a request names, and refuses one on the volume itself. That may send
 * requests to the volume, so the caller holds no lock. The caller frees `*resolved` either way.
 */
int spill_resolve(const struct store *store, const char *folder, char **resolved,
                  struct error *error);

/*
 * Makes the spill file in the resolved `folder` or, for NULL, where the settings say. If there is
 * one already, it stays unless it is empty and `folder` is given. The caller holds store->turn.
 */
int spill_open(struct store *store, const char *folder, struct error *error);

/* Makes sure that the file has that many bytes free. */
int spill_reserve(struct store *store, uint64_t bytes);

/* Gives the file's free space back to the disk. The caller holds store->turn. */
void spill_trim(struct store *store);
bool spill_trim_due(struct store *store);

/*
 * Takes space for a chunk of that capacity, and returns 0 or a negative errno. With `replacing`,
 * as much will be freed afterwards, so it may use the space that is kept for that.
 */
int spill_take(struct store *store, uint32_t capacity, bool replacing, uint64_t *address);

/* The caller holds store->lock. */
void spill_give(struct store *store, uint64_t address);

static inline uint32_t spill_block_bytes(uint32_t capacity)
{
    return alloc_capacity_for(max_u64(capacity, SPILL_BLOCK_BYTES));
}

/* Reads or writes the file. All three arguments must be aligned to SPILL_BLOCK_BYTES. */
int spill_transfer(struct store *store, bool writes, uint64_t address, char *buffer, size_t length);

/* spill_access.c. The caller holds store->layout. */

/* Whether the contents are in the spill file. False for the null handle. */
static inline bool placement_is_spilled(const struct store *store, uint32_t handle)
{
    return handle && placement_of(store, placement_resolve(store, handle))->kind == STORE_SPILLED;
}

/* The compressed size of a blob, whether it is resident or spilled, and otherwise 0. */
static inline uint32_t spilled_blob_bytes(const struct store *store, uint32_t handle)
{
    return store->reduction ? detail_of(store, handle)->compressed_bytes : 0;
}

/* Reads raw bytes of the spill file, at any alignment, to the target. A failure goes to `wait`. */
void spill_read_to(struct store *store, uint64_t address, struct store_target target,
                   uint64_t length, struct device_wait *wait);

/*
 * Reads the first `length` bytes of a placement of any kind to the start of a buffer_get(), and
 * waits for that.
 */
int placement_load(struct store *store, uint32_t handle, char *buffer, uint32_t length);

/*
 * For a change that found no room on the card: moves the chunk to the spill file, with the piece
 * replaced by the bytes of `source`, or by zeros if that is NULL. It gets a capacity of at least
 * `room`. Fails with -ENOSPC if the volume may not spill, and leaves the chunk alone on failure.
 */
int spill_rewrite(struct store *store, struct store_file *file, struct piece piece,
                  const struct store_source *source, uint32_t room);

/* Call this, with store->lock held, when a spilled placement is freed. */
void spill_forget_placement(struct store *store, uint32_t handle);

/* spill_moves.c. The caller holds store->turn, and no later lock. Both reorder the handles. */

/* Moves resident placements to the spill file. Others among the handles are left alone. */
int spill_out(struct store *store, uint32_t *handles, size_t count);

/* Brings spilled placements back, and fails with -ENOSPC once the card has no more room. */
int spill_in(struct store *store, uint32_t *handles, size_t count);

/* cache.c */

struct store_cache {
    struct store_origin *origin;
    uint64_t name;
    _Atomic uint32_t references;
    _Atomic uint64_t bytes;   /* of the file, that are resident; changed under store->lock */
    _Atomic uint64_t fetched; /* all the bytes that ever became resident */
    bool kept;                /* under store->lock */
    struct store_cache *previous, *next; /* under store->lock */

    /*
     * Guards the rest, and is taken after store->moves or store->layout. Chunks are removed only
     * under store_lock_moves(), since a job may be about to launch a kernel on them.
     */
    pthread_rwlock_t lock;
    struct store_file chunks;
    uint64_t size, changes;
};

void cache_put(struct store *store, struct store_cache *cache);

/* Points a slot at a new placement or, with a hole, evicts it. Returns false if memory runs out. */
bool cache_set_slot(struct store *store, struct store_cache *cache, uint64_t index,
                    struct slot slot);

/* Records a placement that has just been put in an empty slot. */
void cache_add_slot(struct store *store, struct store_cache *cache, uint64_t index,
                    struct slot slot);

/* cache_read.c */

/* store_read_to() for a backed file. Returns the error of the folder, which `wait` does not get. */
int cache_read_to(struct store *store, const struct store_file *file, struct byte_range range,
                  struct store_target target, struct device_wait *wait);

/*
 * Makes a range of up to HOST_BUFFER_BYTES resident, at the cost of chunks whose use is below
 * `below`. It starts at the border of a chunk.
 */
int cache_fetch(struct store *store, const struct store_file *file, struct byte_range range,
                uint64_t below);

/* evict.c. The caller holds store->turn, and no later lock. */

struct eviction {
    uint64_t bytes; /* that should be free afterwards, under the limit */
    uint64_t below; /* only chunks with a lower use may go */
    bool shrinks;   /* the limit was lowered: kept chunks may go too, but no more than is needed */
    bool mapped;    /* so may those in exports that have holders */
};

/* Returns -ENOSPC if too little may be evicted, and -EIO or -EDQUOT if the disk fails or is full.
 */
int evict(struct store *store, struct eviction eviction);

/* Evicts the chunks of caches that are poisoned. */
void evict_damaged(struct store *store);

/* The bytes that all chunks which evict() could move would take in the spill file. */
uint64_t evict_spill_bytes(struct store *store, struct eviction eviction, uint64_t *card_bytes);

/* fetch.c. The caller holds store->turn. */

/* Brings in spilled chunks, the hot ones first, while there is room. */
int fetch_spilled(struct store *store, const struct store_progress *progress);

/* Brings in the chunks that use_record_miss() has asked for. */
void fetch_wanted(struct store *store);

static inline int progress_report(const struct store_progress *progress, uint64_t done,
                                  uint64_t total)
{
    if (progress && progress->advance)
        progress->advance(progress->context, done, total);
    return progress ? progress->stopped(progress->context) : 0;
}

/* limit.c */

void residency_init(struct store *store);
void residency_destroy(struct store *store);

/* The device memory that chunks may take. The caller holds store->lock or store->turn. */
static inline uint64_t residency_card_bytes(const struct store *store)
{
    return min_u64(store->total_bytes, store->residency.limit);
}

/* The ceiling that stands for a card with too little free. --keep-free lifts its own later. */
static inline enum ceiling residency_shortage_ceiling(const struct store *store)
{
    return store->residency.settings.keep_free_bytes ? CEILING_YIELD : CEILING_RELEASE;
}

/* How much of residency_card_bytes() is not taken. */
uint64_t residency_room(struct store *store);

/* The lowest of the ceilings. The caller holds store->turn, as for the next four. */
uint64_t residency_ceiling(const struct store *store);

/* The device memory that lowering the limit to 0 would free, but for scratch and spare memory. */
uint64_t residency_held_bytes(const struct store *store);

/*
 * Sets a ceiling, and evicts chunks and frees or allocates memory to match. If it cannot go down,
 * the ceiling stays as it was. With `promptly`, it never takes memory in order to free some.
 */
int residency_set_ceiling(struct store *store, enum ceiling ceiling, uint64_t bytes, bool promptly,
                          const struct store_progress *progress, struct error *error);

void residency_set_expendable(struct store *store, bool expendable);

/* Call this after the volume's size has changed. */
void residency_resize(struct store *store);

/* The maintenance thread's work for this folder. */
void residency_adjust(struct store *store);

/* Has that called soon. The caller holds store->lock. */
void residency_poke(struct store *store);

/* keep_free.c */

int keep_free_start(struct store *store, struct error *error);
void keep_free_stop(struct store *store);

/* read.c, of the folder above: store_read_to() on the file's own map. The caller holds
 * store->layout. */
void read_chunks(struct store *store, const struct store_file *file, struct byte_range range,
                 struct store_target target, uint8_t pass, struct device_wait *wait);
