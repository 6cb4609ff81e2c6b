/*
 * The archive writer does the device's part of writing an archive, a round at a time. A round
 * compresses pieces (see format/piece_index.h), reads back their sizes, and gathers them with their
 * framing for the output. So it waits for the device twice.
 *
 * The first failure stays in `status`, and later steps then do nothing.
 */
#pragma once

#include "format/piece_index.h"
#include "hash/hash_abi.h"
#include "tools/archive/gather.h"
#include "tools/archive/members.h"
#include "tools/hash/hasher.h"

#define WRITER_PIECES 16384U /* the most pieces in one round */
#define WRITER_ROUND_BYTES (20 * MIB)
/* A piece's slot for compressed output is its length rounded up to this, plus this. */
#define WRITER_GRAIN 64U

struct archive_writer {
    struct job *job;
    const struct members *members; /* NULL if the source is `file` */
    const struct store_file *file;
    struct archive_output output;
    const struct kernel *kernel; /* the compressor, or kernel_gather for none */
    int status;
    uint64_t position; /* in the archive, of the next byte to be emitted */
    struct piece_index index;
    uint32_t order_sum; /* piece_order_sum() of the LZ4 blocks of all finished rounds */

    /* The current round. */
    struct workspace *workspace;
    struct gather gather;
    struct slab_set slabs; /* the slabs in which the pieces lie */
    uint32_t piece_count;
    uint64_t slot_bytes; /* the total size of the pieces' slots */

    /* Private. */
    uint32_t checked_epoch;
    uint64_t started;
    struct compress_params compress_params;
    struct hash_params crc_params;
    struct xxh32_params xxh32_params;
    struct device_launch compress_launch, sum_launch;
};

/* Also waits until the kernels are ready. A failure is left in `status`. */
void writer_init(struct archive_writer *writer, struct job *job, const struct members *members,
                 struct archive_output output, const struct kernel *kernel);

/* Returns the writer's final `status`. */
int writer_free(struct archive_writer *writer);

/* Records `status`, unless an earlier failure is recorded already. */
static inline void writer_note(struct archive_writer *writer, int status)
{
    if (!writer->status)
        writer->status = status;
}

/* Between rounds: writes these bytes, and flushes the output. */
void writer_write(struct archive_writer *writer, const void *data, size_t length);

/* Like writer_write(), for a buffer, which it then empties. */
void writer_write_buf(struct archive_writer *writer, struct buf *bytes);

/*
 * Takes a workspace and begins `gather`. Its capacity is a whole number of pieces, and is as much
 * as the round should take. If this returns true, the caller must call writer_end_round().
 */
bool writer_begin_round(struct archive_writer *writer);

/* Outputs what `gather` holds, releases the workspace, and flushes the output. */
void writer_end_round(struct archive_writer *writer);

/*
 * Give the round its pieces, which are numbered from 0: add one tile as a piece and get its number,
 * or cut all that was gathered into pieces.
 */
uint32_t writer_add_piece(struct archive_writer *writer, struct tile tile);
void writer_cut_pieces(struct archive_writer *writer);

/* Compresses the pieces, and begins `gather` anew for what follows. */
void writer_compress(struct archive_writer *writer);

/* After Deflate compression: adds the piece's CRC to `crc`, a running state of hasher_crc32. */
void writer_absorb(const struct archive_writer *writer, uint32_t piece, union hash_state *crc);

/*
 * After compression, append host bytes or a compressed piece. A piece is also added to the index.
 */
void writer_emit(struct archive_writer *writer, const void *data, size_t length);
void writer_emit_piece(struct archive_writer *writer, uint32_t piece);

/*
 * Appends the pieces of writer_cut_pieces() as LZ4 blocks. `store_last` leaves the last one
 * uncompressed.
 */
void writer_emit_blocks(struct archive_writer *writer, bool store_last);
