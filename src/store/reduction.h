/*
 * Compression and deduplication. Writes land raw and join a backlog; the reducer later *settles*
 * them: it drops zeros, shares equal chunks and compresses the rest. It works on placements alone,
 * and so takes no lock of any file.
 */
#pragma once

#include "base/byte_counter.h"
#include "store/internal.h"

#define BATCH_CHUNKS 2048U
#define TABLES_BYTES (256 * KIB) /* of scratch and of pinned memory, for a batch's tables */
#define DECOMPRESS_CACHE_CHUNKS 448U
#define WRITER_LIST_BITS 12
#define SEVERAL_WRITERS 2U /* no backlog_writer() is even */

enum stage {
    STAGE_SETTLED,
    STAGE_BATCHED, /* the reducer is at work on it; a write or its end takes it out again */
    STAGE_FRESH,
    STAGE_HOT, /* written again and again, so left alone for longer */
    STAGE_COUNT,
};

/* What a placement has beside it on a volume that compresses. All under store->lock unless it says.
 */
struct detail {
    uint32_t previous, next; /* in its stage's list if it is raw, and in the log if it is a blob */
    uint32_t earlier, later; /* in its writer's list, while it is fresh */
    uint32_t length;         /* of its contents; no slot stores more */
    _Atomic uint32_t duplicates; /* placements that stand for this one */
    uint64_t fingerprint;
    uint32_t chain;      /* the next in its bucket of the index */
    uint32_t tail_chunk; /* of a blob */
    union {
        struct {
            uint32_t written; /* a backlog_now() */
            uint32_t writer;  /* a backlog_writer(), or SEVERAL_WRITERS */
        };
        uint64_t decompress_cache; /* of a blob, under the decompress cache lock: see
                                      decompress_cache.c */
    };
    uid_t owner;            /* of all files that have it, or a duplicate of it */
    uint32_t other_writers; /* of its file, when it was written */
    uint16_t compressed_bytes;
    uint8_t stage;
    uint8_t rewrites; /* times that it was written again after being settled */
    bool indexed;
    bool unreferenced; /* only its duplicates keep it */
};

struct list {
    uint32_t first, last;
};

/* Chunks are compressed and shared within their card. */
struct card_lists {
    struct list stages[STAGE_COUNT]; /* fresh and hot, by the time of the last write */
    struct list log;
    struct list writers[1U << WRITER_LIST_BITS]; /* the fresh again, by a hash of their writer */
};

struct reduction {
    struct store_features features;
    struct detail **pages; /* as store->pages */

    /* In scratch, on the first card. */
    uint64_t tables, work, work_bytes, decompress_cache;

    /* Under store->lock. */
    struct card_lists lists[DEVICE_MAX_CARDS];
    uint32_t slide_next; /* the blob at which compaction goes on */
    uint32_t *buckets;
    uint64_t bucket_factor;
    unsigned bucket_shift;
    struct store_savings savings;
    uint64_t unsettled_bytes;
    uint64_t unsettled_cell_bytes; /* of those, in chunks short enough for a cell */

    pthread_mutex_t decompress_cache_lock;
    uint64_t decompress_cache_count; /* decompress_cache_lock */

    /* Under store->turn. */
    struct batch *batch;
    bool ready; /* the kernels */
};

static inline struct detail *detail_of(const struct store *store, uint32_t handle)
{
    return &store->reduction->pages[handle / PLACEMENT_PAGE][handle % PLACEMENT_PAGE];
}

/* The placement is raw or a blob. */
static inline struct card_lists *lists_of(const struct store *store, uint32_t handle)
{
    return &store->reduction->lists[device_card_of(placement_of(store, handle)->address)];
}

/* What its contents would take with neither feature. */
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

/* backlog.c; under store->lock */

void list_append(struct store *store, struct list *list, uint32_t handle);
void list_remove(struct store *store, struct list *list, uint32_t handle);

/* Milliseconds, which wrap. */
uint32_t backlog_now(void);
uint32_t backlog_writer(const struct store_file *file);
void backlog_set_stage(struct store *store, uint32_t handle, enum stage stage);

/* Which of a stage's placements to settle: those written by `until`, and by `writer` unless 0. Only
 * fresh ones can be chosen by their writer. */
struct selection {
    enum stage stage;
    uint32_t until, writer;
    unsigned card;
};

static inline bool written_by(const struct detail *detail, uint32_t writer)
{
    return !writer || detail->writer == writer;
}

/* The next one after `handle`, which is 0 at first; or 0. */
uint32_t backlog_next(const struct store *store, struct selection selection, uint32_t handle);

/* duplicates.c: the index of fingerprints, and sharing. Under store->lock. */

int duplicates_init(struct reduction *reduction, uint64_t chunk_count);

/*
 * One of its card and owner with this fingerprint and length. If there is none, adds this one and
 * returns 0.
 */
uint32_t duplicates_find_or_add(struct store *store, uint32_t handle, uint64_t fingerprint);
void duplicates_forget(struct store *store, uint32_t handle);

/* Frees a raw placement's memory, and makes it stand for `original`. */
void duplicates_join(struct store *store, uint32_t handle, uint32_t original);

/* When a placement's last slot goes. Returns false if duplicates keep it. */
bool duplicates_release(struct store *store, uint32_t handle);

/* settle.c; under store->turn */

struct batch *batch_create(struct device *device);
void batch_destroy(struct batch *batch);

/* Settles up to a batch, and returns whether there was any. The kernels must be ready. */
bool settle_batch(struct store *store, struct selection selection);

/* Whether any that is selected waits, or is in the batch at hand. This one needs no turn. */
bool settle_pending(struct store *store, struct selection selection);

/* blobs.c; under store->lock */

/* Makes a blob, at the end of the log, of a placement. The caller frees its raw memory. */
bool blobs_append(struct store *store, uint32_t handle, uint32_t bytes);
void blobs_release(struct store *store, uint32_t handle);

/* A blob's bytes, while they are in scratch. */
struct pending_blob {
    uint32_t handle;
    uint64_t address;
};

/* Copies them to their blobs' places. Under store_lock_moves() alone. */
void blobs_copy_from_scratch(struct store *store, const struct pending_blob *pending_blobs,
                             size_t count);

/* Under store->turn alone. Closes gaps in the log. */
void blobs_compact(struct store *store, unsigned card, enum effort effort);

/* decompress_cache.c; under store->layout */

/*
 * From begin to end, blobs can be decompressed into the decompress cache ring. An address holds for
 * operations that are queued before the next call of decompress_cache_decompress().
 */
void decompress_cache_begin(struct store *store);
void decompress_cache_end(struct store *store);

/* 0 if the ring does not hold it. */
uint64_t decompress_cache_find(struct store *store, uint32_t handle);
uint64_t decompress_cache_decompress(struct store *store, uint32_t handle);

/* reducer.c */

/* Of scratch, for a volume of that size. */
uint64_t reduction_scratch_bytes(uint64_t volume_bytes, struct store_features features);
int reduction_create(struct store *store, struct store_features features, uint64_t volume_bytes,
                     uint64_t scratch);
void reduction_destroy(struct store *store);

/* Under the turn: waits for the kernels. No blob exists before this has returned true. */
bool reduction_ready(struct store *store);

/* Under the turn: settles a batch on each card, and returns whether there was any. */
bool reduction_settle(struct store *store, struct selection selection);
