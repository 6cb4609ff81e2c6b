/* One round of extract on the device: pieces of the archive, decompressed and summed in a
 * workspace. */
#pragma once

#include "tools/extract/job.h"

#define ROUND_PIECES 4096U

enum round_codec {
    ROUND_PLAIN, /* the bytes are wanted as they are */
    ROUND_LZ4,
    ROUND_DEFLATE,
};

struct round_piece {
    uint64_t offset; /* of its compressed bytes in the archive */
    uint32_t size;   /* as in the index */
    uint32_t length; /* once decompressed */
    uint32_t at;     /* from the round's `address`, a multiple of 64; whole pieces lie end to end */
};

struct round {
    struct extraction *extraction;
    enum round_codec codec;
    struct workspace *workspace;
    uint64_t address; /* in scratch */
    uint32_t count, bytes;
    struct round_piece pieces[ROUND_PIECES];

    /* Private. */
    uint64_t launch_bytes;
};

/* Waits for the kernels. */
int round_prepare(struct round *round, struct extraction *extraction, enum round_codec codec);

/* Takes a workspace. round_end() is owed either way. */
int round_begin(struct round *round);
void round_end(struct round *round);

/*
 * Pieces must lie within the archive, in its order and apart. False if it does not fit; a round's
 * first always does.
 */
bool round_add(struct round *round, uint64_t offset, uint32_t size, uint32_t length);

/* Decompresses them, checks LZ4's sums, and unpins the workspace. */
int round_run(struct round *round);

/* After a round of Deflate: carries a CRC-32, which starts as 0, over one piece. */
uint32_t round_crc(const struct round *round, uint32_t piece, uint32_t crc);

/* The workspace's output has ROUND_SPARE_BYTES free from here on, both pinned and in scratch. */
#define ROUND_SPARE_AT MIB
#define ROUND_SPARE_BYTES (4 * MIB + 256 * KIB)
