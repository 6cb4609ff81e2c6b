/*
 * The device's part in writing an archive, a round at a time: compress pieces, learn their sizes,
 * and join them with their framing for the output. A round waits for the device twice.
 *
 * The first failure stays in `status`, and later steps do nothing.
 */
#pragma once

#include "format/piece_index.h"
#include "hash/hash_abi.h"
#include "tools/archive/gather.h"
#include "tools/archive/members.h"
#include "tools/hash/hasher.h"

#define WRITER_PIECES 16384U
#define WRITER_ROUND_BYTES (20 * MIB)
#define WRITER_GRAIN 64U /* a piece counts as its length rounded up to this, and this again */

struct archive_writer {
    struct job *job;
    const struct members *members;
    struct archive_output output;
    const struct kernel *kernel; /* that compresses; kernel_gather for none */
    int status;
    uint64_t position; /* in the archive, of the next byte to be emitted */
    struct piece_index index;
    uint32_t order_sum; /* of the LZ4 blocks of the rounds that have ended */

    /* Of the round. */
    struct workspace *workspace;
    struct gather gather;
    struct slab_set slabs; /* of the pieces */
    uint32_t piece_count;
    uint64_t slot_bytes; /* what the pieces count as */

    /* Private. */
    uint32_t checked_epoch;
    uint64_t started;
    struct compress_params compress_params;
    struct hash_params crc_params;
    struct xxh32_params xxh32_params;
    struct device_launch compress_launch, sum_launch;
};

/* Waits for the kernels. */
void writer_init(struct archive_writer *writer, struct job *job, const struct members *members,
                 struct archive_output output, const struct kernel *kernel);

/* Returns the status. */
int writer_free(struct archive_writer *writer);

static inline void writer_note(struct archive_writer *writer, int status)
{
    if (!writer->status)
        writer->status = status;
}

/* Between rounds: writes these bytes, and flushes the output. */
void writer_write(struct archive_writer *writer, const void *data, size_t length);

/* The same for a buffer, which it empties. */
void writer_write_buf(struct archive_writer *writer, struct buf *bytes);

/*
 * Takes a workspace and begins `gather`, whose capacity is whole pieces and is what the round
 * should take. If this returns true, writer_end_round() is owed.
 */
bool writer_begin_round(struct archive_writer *writer);

/* Outputs what `gather` holds, gives the workspace back, and flushes. */
void writer_end_round(struct archive_writer *writer);

/* In place of that output: brings it to the host, if it is at most WORKSPACE_OUTPUT_BYTES. Or NULL.
 */
const void *writer_fetch(struct archive_writer *writer);

/* Pieces are numbered from 0 in each round. Add one, or cut all that was gathered into them. */
uint32_t writer_add_piece(struct archive_writer *writer, struct tile tile);
void writer_cut_pieces(struct archive_writer *writer);

/* Compresses the pieces, and begins `gather` anew for what follows. */
void writer_compress(struct archive_writer *writer);

/* For a Deflate piece: takes it into a running hasher_crc32. */
void writer_absorb(const struct archive_writer *writer, uint32_t piece, union hash_state *crc);

/* After compression, these add to the archive. A piece is added to the index too. */
void writer_emit(struct archive_writer *writer, const void *data, size_t length);
void writer_emit_piece(struct archive_writer *writer, uint32_t piece);

/* All pieces that were cut, as the blocks of an LZ4 frame; the last maybe as it is. */
void writer_emit_blocks(struct archive_writer *writer, bool store_last);
