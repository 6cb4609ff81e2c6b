/*
 * The device's part in writing an archive, a round at a time: pack pieces, learn their sizes, and
 * join them with their framing for the output. A round waits for the device twice.
 *
 * The first failure stays in `status`, and later steps do nothing.
 */
#pragma once

#include "format/piece_index.h"
#include "tools/archive/gather.h"
#include "tools/archive/members.h"
#include "tools/hash/hasher.h"

#define PRESS_PIECES 16384U
#define PRESS_ROUND_BYTES (20 * MIB)
#define PRESS_GRAIN 64U /* a piece counts as its length rounded up to this, and this again */

struct press {
    struct job *job;
    const struct members *members;
    struct archive_output output;
    enum device_kernel kernel; /* that packs; KERNEL_GATHER for none */
    int status;
    uint64_t position; /* in the archive, of the next byte to be emitted */
    struct piece_index index;
    uint32_t order_sum; /* of the LZ4 blocks of the rounds that have ended */

    /* Of the round. */
    struct lane *lane;
    struct gather gather;
    struct slab_set slabs; /* of the pieces */
    uint32_t piece_count;
    uint64_t slot_bytes; /* what the pieces count as */

    /* Private. */
    uint32_t checked_epoch;
    uint64_t started;
    struct pack_params pack_params;
    struct hash_params crc_params;
    struct xxh32_params xxh32_params;
    struct device_launch pack_launch, sum_launch;
};

/* Waits for the kernels. */
void press_init(struct press *press, struct job *job, const struct members *members,
                struct archive_output output, enum device_kernel kernel);

/* Returns the status. */
int press_free(struct press *press);

static inline void press_note(struct press *press, int status)
{
    if (!press->status)
        press->status = status;
}

/* Between rounds: writes these bytes, and flushes the output. */
void press_write(struct press *press, const void *data, size_t length);

/* The same for a buffer, which it empties. */
void press_write_buf(struct press *press, struct buf *bytes);

/*
 * Takes a lane and begins `gather`, whose capacity is whole pieces and is what the round should
 * take. If this returns true, press_end_round() is owed.
 */
bool press_begin_round(struct press *press);

/* Outputs what `gather` holds, gives the lane back, and flushes. */
void press_end_round(struct press *press);

/* In place of that output: brings it to the host, if it is at most LANE_OUTPUT_BYTES. Or NULL. */
const void *press_fetch(struct press *press);

/* Pieces are numbered from 0 in each round. Add one, or cut all that was gathered into them. */
uint32_t press_add_piece(struct press *press, struct tile tile);
void press_cut_pieces(struct press *press);

/* Packs the pieces, and begins `gather` anew for what follows. */
void press_pack(struct press *press);

/* For a Deflate piece: takes it into a running hasher_crc32. */
void press_absorb(const struct press *press, uint32_t piece, union hash_state *crc);

/* After packing, these add to the archive. A piece is added to the index too. */
void press_emit(struct press *press, const void *data, size_t length);
void press_emit_piece(struct press *press, uint32_t piece);

/* All pieces that were cut, as the blocks of an LZ4 frame; the last maybe as it is. */
void press_emit_blocks(struct press *press, bool store_last);
