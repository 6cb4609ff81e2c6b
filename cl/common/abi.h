/*
 * What the host and the kernels agree on. Both C and OpenCL C include this file, so it holds only
 * constants and structures of 32-bit fields.
 *
 * A *chunk* is 64 KiB of a file. A *slab* is one of the buffers that hold file data, and *scratch*
 * is the buffer for temporary data. A kernel names a slab by its index among those of its launch.
 */
#ifndef VRAMFS_ABI_H
#define VRAMFS_ABI_H

#ifdef __OPENCL_VERSION__
typedef uint uint32_t;
#else
#include <stdint.h>
#endif

#define CHUNK_SHIFT 16
#define CHUNK_BYTES 65536U

/* Every kernel receives this many slabs as arguments. Each launch chooses which. */
#define LAUNCH_SLABS 16

/*
 * loop.cl: one work-item applies LOOP_STEP to 1, `turns` times, and stores the result at the start
 * of scratch.
 */

#define LOOP_STEP(value) (((value) ^ (value) >> 15) * 0x2c1b3c6dU + 1)

struct loop_params {
    uint32_t turns;
};

/* move.cl: copies many small ranges between the slabs and scratch. */

#define MOVE_PIECES 64       /* keeps the arguments within the 1 KiB that every device allows */
#define MOVE_GROUP_SIZE 256U /* copies 4 KiB in one pass; a smaller group also works */
#define MOVE_ZEROS 0xffffffffU

struct move_piece {
    uint32_t offset;      /* in the slab */
    uint32_t scratch;     /* offset in scratch, or MOVE_ZEROS */
    uint32_t slab_length; /* slab << 24 | length */
};

struct move_params {
    uint32_t to_slabs;
    struct move_piece pieces[MOVE_PIECES];
};

/*
 * A *tile* tells a kernel where the bytes of one chunk are. Jobs see files as a table of tiles, in
 * file order.
 */

#define TILE_FIRST 0x100U /* the first chunk of its file */
#define TILE_LAST 0x200U

struct tile {
    uint32_t offset; /* in the slab; a multiple of 64 */
    uint32_t stored; /* bytes that are in the slab; the rest of the tile reads as zeros */
    uint32_t length;
    uint32_t flags; /* the slab's index in the low bits, TILE_FIRST and TILE_LAST */
    uint32_t note;  /* an extra argument, whose meaning each kernel defines */
};

/*
 * The start of every job kernel's parameters. `tiles`, `input` and `output` are offsets in scratch.
 */
struct job_params {
    uint32_t tiles;
    uint32_t tile_count;
    uint32_t input;
    uint32_t output;
    uint32_t output_bytes;
};

/* The kernels that compress and decompress, in lz4/, deflate/ and zstd/. */

/*
 * A tile's note is the offset in `output` for its compressed block. A block may take at most length
 * - (length >> saving_shift) bytes, and nothing is written past that.
 */
struct compress_params {
    struct job_params job;
    /*
     * The offset in scratch of a word for each tile: its block's size, or 0 if the block did not
     * fit.
     */
    uint32_t sizes;
    uint32_t saving_shift;
};

/*
 * One block to decompress. It lies in two pieces, the head and the tail, of which the tail may be
 * empty. No offset need be aligned.
 */
struct decompress_task {
    uint32_t head, head_bytes;
    uint32_t tail, tail_bytes;
    uint32_t to, length; /* the first `length` bytes of the contents are wanted, and no more */
    uint32_t slabs;      /* the head's slab | the tail's << 8 | that of `to` << 16 */
    uint32_t failed;     /* 1 at first. The kernel clears it if the block gave those bytes */
};

struct decompress_params {
    uint32_t tasks; /* in scratch */
    uint32_t task_count;
};

/* A range that lies in two pieces, of which either may be empty. Nothing here need be aligned. */
struct split_range {
    uint32_t head, head_bytes;
    uint32_t tail, tail_bytes;
    uint32_t slabs; /* the head's slab | the tail's << 8 */
};

#endif
