/*
 * A batch of chunks that is being settled (see reduction.h). analyze.c has the device examine the
 * chunks, and settle.c acts on the verdicts.
 */
#pragma once

#include "dedup/dedup_abi.h"
#include "hash/hash_abi.h"
#include "store/reduction.h"

enum verdict {
    VERDICT_RAW,
    VERDICT_ZERO,
    VERDICT_DUPLICATE,
    VERDICT_COMPRESSED,
};

/* One chunk of a batch. */
struct candidate {
    uint32_t handle, length;
    uint64_t address;
    struct tile tile;
    enum verdict verdict;

    /* The placement with the same fingerprint, or 0, and where it was when it was looked up. */
    uint32_t original;
    bool original_compressed;
    struct device_blob original_place;

    uint32_t compressed_bytes;
    uint64_t compressed_at; /* in scratch */
};

/*
 * The kernels' input and results. This copy is in pinned memory; scratch has one with the same
 * layout.
 */
struct tables {
    uint8_t secret[XXH3_SECRET_BYTES];
    struct tile tiles[2 * BATCH_CHUNKS];
    union {
        struct fingerprint fingerprints[BATCH_CHUNKS];
        uint32_t words[BATCH_CHUNKS];
    };
};

_Static_assert(sizeof(struct tables) <= TABLES_BYTES, "the tables must fit");

struct batch {
    struct tables *tables;
    struct slab_set slabs; /* of the candidates' tiles */
    uint64_t work;         /* the address of the work area in that card's scratch */
    uint32_t count;
    uint64_t bytes; /* of the candidates, each rounded to ALLOC_BLOB_GRAIN; fits the work area */
    struct candidate candidates[BATCH_CHUNKS];
    struct candidate *chosen[BATCH_CHUNKS]; /* the candidates that the current step works on */
    struct pending_blob pending_blobs[BATCH_CHUNKS];
};

/*
 * Gives each candidate a verdict. The caller holds only store->turn, so files can change meanwhile:
 * a candidate that is written or freed leaves STAGE_BATCHED, and its verdict is then ignored. If
 * the device fails, the verdicts stay VERDICT_RAW.
 */
void analyze_batch(struct store *store, struct batch *batch);
