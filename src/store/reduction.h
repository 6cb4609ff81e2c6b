/*
 * Data reduction: compression and deduplication.
 *
 * A write is stored raw, and its chunk joins the *backlog*. Later the chunk is *settled*: it is
 * examined, and then freed if it is all zeros, made a duplicate if it equals another chunk, or
 * compressed into a blob. The *reducer* is whichever thread does that: the maintenance thread, or
 * one that needs an fsync or more room. It changes only placements, never a map, and so takes no
 * file's lock.
 */
#pragma once

#include "base/byte_counter.h"
#include "store/internal.h"

#define BATCH_CHUNKS 2048U
#define TABLES_BYTES (256 * KIB) /* of scratch and of pinned memory, for a batch's tables */
#define DECOMPRESS_CACHE_CHUNKS 448U
#define WRITER_LIST_BITS 12
#define SEVERAL_WRITERS 2U /* cannot clash with a backlog_writer(), which is always odd */

enum stage {
    STAGE_SETTLED, /* not in the backlog */
    STAGE_BATCHED, /* in the current batch; writing or freeing the chunk takes it out again */
    STAGE_FRESH,   /* in the backlog */
    STAGE_HOT,     /* in the backlog, but rewritten often and so left alone for longer */
    STAGE_COUNT,
};

/*
 * The extra record that each placement has on a volume with data reduction. All fields are under
 * store->lock unless they say otherwise.
 */
struct detail {
    uint32_t previous, next; /* in its stage's list if it is raw, and in the log if it is a blob */
    uint32_t earlier, later; /* in its writer's list, while it is fresh */
    uint32_t length;         /* of its contents; no slot stores more */
    _Atomic uint32_t duplicates; /* placements that are duplicates of this one */
    uint64_t fingerprint;
    uint32_t chain;      /* the next in its bucket of the fingerprint index */
    uint32_t tail_chunk; /* the chunk that holds a blob's tail */
    union {
        struct {
            uint32_t written; /* a backlog_now() */
            uint32_t writer;  /* a backlog_writer(), or SEVERAL_WRITERS */
        };
        /* A blob's sequence number in the decompress cache, or 0. Under decompress_cache_lock. */
        uint64_t decompress_cache;
    };
    uid_t owner;            /* of every file that refers to it or to a duplicate of it */
    uint32_t other_writers; /* its file's store_file.other_writers when it was written */
    uint16_t compressed_bytes;
    uint8_t stage;
    uint8_t rewrites;  /* times that it was written again after being settled */
    bool indexed;      /* it is in the fingerprint index */
    bool reserved;     /* it holds room that fallocate reserved, so it stays out of the backlog */
    bool unreferenced; /* no slot refers to it; only its duplicates keep it alive */
};

/* A doubly linked list of placements, by handle. */
struct list {
    uint32_t first, last;
};

/* Each card has its own lists, since chunks are compressed and shared only within a card. */
struct card_lists {
    struct list stages[STAGE_COUNT]; /* only fresh and hot are used; oldest write first */
    struct list log;                 /* all blobs, in the order of the log */
    /* The fresh chunks again, by a hash of their writer. */
    struct list writers[1U << WRITER_LIST_BITS];
};

struct reduction {
    struct store_features features;
    struct detail **pages; /* parallel to store->pages */

    /*
     * Areas in scratch, as addresses on the first card. `work` holds blobs on their way to the log.
     */
    uint64_t tables, work, work_bytes, decompress_cache;

    /* Under store->lock. */
    struct card_lists lists[DEVICE_MAX_CARDS];
    uint32_t slide_next; /* the blob at which compaction continues */
    uint32_t *buckets;
    uint64_t bucket_factor;
    unsigned bucket_shift;
    struct store_savings savings;
    uint64_t unsettled_bytes;
    uint64_t unsettled_cell_bytes; /* the part of that in chunks short enough for a cell */

    pthread_mutex_t decompress_cache_lock;
    uint64_t decompress_cache_count; /* blobs that have entered the cache; under that lock */

    /* Under store->turn. */
    struct batch *batch;
    bool ready; /* the kernels have been awaited */
};

static inline struct detail *detail_of(const struct store *store, uint32_t handle)
{
    return &store->reduction->pages[handle / PLACEMENT_PAGE][handle % PLACEMENT_PAGE];
}

/* The lists of the placement's card. The placement must be raw or a blob. */
static inline struct card_lists *lists_of(const struct store *store, uint32_t handle)
{
    return &store->reduction->lists[device_card_of(placement_of(store, handle)->address)];
}

/* The device memory that the contents would take without data reduction. */
static inline uint32_t detail_raw_bytes(const struct detail *detail)
{
    return alloc_capacity_for(detail->length);
}

static inline uint32_t detail_cell_bytes(const struct detail *detail)
{
    return detail->length <= CHUNK_BYTES / 2 ? detail->length : 0;
}

static inline struct device_blob blob_of(const struct store *store, uint32_t handle)
{
    const struct detail *detail = detail_of(store, handle);
    return blob_at(placement_of(store, handle)->address, detail->tail_chunk,
                   detail->compressed_bytes);
}

/* What compression saves on a blob, whether it is resident or spilled. */
static inline uint64_t blob_saved_bytes(const struct store *store, uint32_t handle)
{
    return detail_raw_bytes(detail_of(store, handle)) - placement_of(store, handle)->capacity;
}

/* Queues a read of a resident blob's bytes. */
static inline void blob_read(struct store *store, uint32_t handle, char *compressed,
                             struct device_wait *wait)
{
    struct device_blob blob = blob_of(store, handle);
    device_read(store->device, blob.head, compressed, blob.head_bytes, wait);
    device_read(store->device, blob.tail, compressed + blob.head_bytes, blob.tail_bytes, wait);
}

/* backlog.c. The caller holds store->lock. */

void list_append(struct store *store, struct list *list, uint32_t handle);
void list_remove(struct store *store, struct list *list, uint32_t handle);

/* The current time in milliseconds. It wraps around. */
uint32_t backlog_now(void);

/*
 * Identifies the file as the writer of a chunk, so that fsync can settle only that file's chunks.
 */
uint32_t backlog_writer(const struct store_file *file);
void backlog_set_stage(struct store *store, uint32_t handle, enum stage stage);

/*
 * Chooses which placements to settle: those of a stage and card that were last written no later
 * than `until`, and by `writer` unless that is 0. Only fresh ones can be chosen by their writer.
 */
struct selection {
    enum stage stage;
    uint32_t until, writer;
    unsigned card;
};

static inline bool written_by(const struct detail *detail, uint32_t writer)
{
    return !writer || detail->writer == writer;
}

/* Returns the next selected placement after `handle`, or 0 at the end. Pass 0 to get the first. */
uint32_t backlog_next(const struct store *store, struct selection selection, uint32_t handle);

/* duplicates.c: the index of fingerprints, and sharing. The caller holds store->lock. */

int duplicates_init(struct reduction *reduction, uint64_t chunk_count);

/*
 * Looks for an indexed placement with this fingerprint, and with the same length, card, owner and
 * other writers as `handle`. If there is none, adds `handle` to the index and returns 0.
 */
uint32_t duplicates_find_or_add(struct store *store, uint32_t handle, uint64_t fingerprint);

/* Removes the placement from the index, if it is there. */
void duplicates_forget(struct store *store, uint32_t handle);

/* Adds a settled placement to the index again, under the fingerprint that it had. */
void duplicates_restore(struct store *store, uint32_t handle);

/* Frees a raw placement's memory, and makes it a duplicate of `original`. */
void duplicates_join(struct store *store, uint32_t handle, uint32_t original);

/*
 * Call this when a placement's last reference goes. Returns true if the caller must free the
 * placement, and false if its duplicates keep it alive.
 */
bool duplicates_release(struct store *store, uint32_t handle);

/* settle.c */

struct batch *batch_create(struct device *device);
void batch_destroy(struct batch *batch);

/*
 * Settles one batch of the selected placements, and returns whether there were any. The caller
 * holds store->turn, and reduction_ready() must have returned true.
 */
bool settle_batch(struct store *store, struct selection selection);

/*
 * Whether any selected placement is in the backlog or in the current batch. The caller need not
 * hold store->turn.
 */
bool settle_pending(struct store *store, struct selection selection);

/* blobs.c */

/*
 * Turns a placement into a blob of `bytes` at the end of the log, or returns false if there is no
 * room. The caller holds store->lock, frees the raw memory, and copies the blob's bytes in.
 */
bool blobs_append(struct store *store, uint32_t handle, uint32_t bytes);

/* Like blobs_append(), for a spilled blob that comes back to that card. */
bool blobs_return(struct store *store, uint32_t handle, unsigned card);

/* Takes a blob out of the log and frees its memory. The caller holds store->lock. */
void blobs_release(struct store *store, uint32_t handle);

/* A blob whose bytes are in scratch, at `address`, and not yet in their place in the log. */
struct pending_blob {
    uint32_t handle;
    uint64_t address;
};

/* Copies the blobs to their places. The caller holds store_lock_moves(), but not store->lock. */
void blobs_copy_from_scratch(struct store *store, const struct pending_blob *pending_blobs,
                             size_t count);

/* Closes gaps in the card's log. The caller holds store->turn and no later lock. */
void blobs_compact(struct store *store, unsigned card, enum effort effort);

/* decompress_cache.c. The caller holds store->layout. */

/*
 * Lock and unlock the decompress cache, a ring of decompressed blobs in scratch. Call the two
 * functions below only in between. An address that they return is valid only for operations queued
 * before the next call of decompress_cache_decompress().
 */
void decompress_cache_begin(struct store *store);
void decompress_cache_end(struct store *store);

/* Returns the address of the blob's decompressed contents, or 0 if the cache does not hold them. */
uint64_t decompress_cache_find(struct store *store, uint32_t handle);

/* Like decompress_cache_find(), but queues the decompression if the cache does not hold them. */
uint64_t decompress_cache_decompress(struct store *store, uint32_t handle);

/* reducer.c */

/* The scratch that data reduction needs for a volume of that size. */
uint64_t reduction_scratch_bytes(uint64_t volume_bytes, struct store_features features);
int reduction_create(struct store *store, struct store_features features, uint64_t volume_bytes,
                     uint64_t scratch);
void reduction_destroy(struct store *store);

/*
 * Waits for the kernels. Returns false if the volume has no data reduction or is stopping. No blob
 * exists before this has returned true. The caller holds store->turn.
 */
bool reduction_ready(struct store *store);

/*
 * Settles one batch on each card, and returns whether there was any. The caller holds store->turn.
 */
bool reduction_settle(struct store *store, struct selection selection);
