/*
 * One round of extract on the device: some pieces of the archive are decompressed and checksummed
 * in a workspace. Call round_begin(), round_add() for each piece, round_run() and round_end().
 */
#pragma once

#include "tools/extract/job.h"

#define ROUND_PIECES 4096U

enum round_codec {
    ROUND_PLAIN, /* the bytes are wanted as they are */
    ROUND_LZ4,
    ROUND_DEFLATE,
    ROUND_ZSTD,
};

struct round_piece {
    uint64_t offset; /* of its compressed bytes in the archive */
    uint32_t size;   /* compressed, as in the index: it may have the flag PIECE_STORED */
    uint32_t length; /* once decompressed */
    /*
     * Where the result lies, from the round's `address`: a multiple of 64, with no gap after a
     * piece of full length. zstd's pieces lie end to end.
     */
    uint32_t at;
};

struct round {
    struct extraction *extraction;
    enum round_codec codec;
    struct workspace *workspace;
    uint64_t address; /* of the decompressed pieces, in scratch */
    uint32_t count, bytes;
    struct round_piece pieces[ROUND_PIECES];

    /* Private. */
    uint64_t launch_bytes;
};

/* Call it once, before the first round. Waits until the codec's kernels are ready. */
int round_prepare(struct round *round, struct extraction *extraction, enum round_codec codec);

/* Takes a workspace. Call round_end() whether or not this succeeds. */
int round_begin(struct round *round);
void round_end(struct round *round);

/*
 * Adds a piece. Pieces must lie within the archive, in rising order and without overlap. Returns
 * false if the round is full; its first piece always fits.
 */
bool round_add(struct round *round, uint64_t offset, uint32_t size, uint32_t length);

/* Decompresses the pieces and checks the checksums of LZ4 and zstd. Also calls
 * workspace_allow_moves(). */
int round_run(struct round *round);

/* After a round of Deflate: returns `crc`, a CRC-32 that starts as 0, extended by one piece. */
uint32_t round_crc(const struct round *round, uint32_t piece, uint32_t crc);

/*
 * The caller may use ROUND_SPARE_BYTES of the workspace's output from this offset on, both in
 * pinned memory and in scratch.
 */
#define ROUND_SPARE_AT MIB
#define ROUND_SPARE_BYTES (4 * MIB + 256 * KIB)
