/* A batch of chunks on its way to being settled: analyze.c asks the device, settle.c acts. */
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

struct candidate {
    uint32_t handle, length;
    uint64_t address;
    struct tile tile;
    enum verdict verdict;

    /* With the same fingerprint, as it lay then. */
    uint32_t original;
    bool original_compressed;
    struct device_blob original_place;

    uint32_t compressed_bytes;
    uint64_t compressed_at; /* in scratch */
};

/* Pinned, and with the same layout in scratch. */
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
    uint64_t work;         /* the area in that card's scratch */
    uint32_t count;
    uint64_t bytes; /* of the candidates, each rounded to ALLOC_BLOB_GRAIN; fits the work area */
    struct candidate candidates[BATCH_CHUNKS];
    struct candidate *chosen[BATCH_CHUNKS]; /* for the step at hand */
    struct pending_blob pending_blobs[BATCH_CHUNKS];
};

/*
 * Gives each candidate a verdict, with no lock held: one that is written or freed meanwhile has
 * left STAGE_BATCHED, and its verdict is void. If the device fails, they stay raw.
 */
void analyze_batch(struct store *store, struct batch *batch);
