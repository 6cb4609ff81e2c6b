/*
 * What the host and the kernels agree on. Both C and OpenCL C include this file, so it holds only
 * constants and structures of 32-bit fields.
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

/* Every kernel receives this many slabs; a launch says which. */
#define LAUNCH_SLABS 16

/* loop.cl: one work-item takes that many steps from 1, and leaves the result at scratch's start. */

#define LOOP_STEP(value) (((value) ^ (value) >> 15) * 0x2c1b3c6dU + 1)

struct loop_params {
    uint32_t turns;
};

/* move.cl: many small ranges between the slabs and scratch. */

#define MOVE_PIECES 64       /* keeps the arguments within the 1 KiB that every device allows */
#define MOVE_GROUP_SIZE 256U /* a piece of 4 KiB in one turn; any smaller one will do */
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

/* Jobs see files as a table of tiles: one chunk each, in file order. */

#define TILE_FIRST 0x100U /* the first chunk of its file */
#define TILE_LAST 0x200U

struct tile {
    uint32_t offset; /* in the slab; a multiple of 64 */
    uint32_t stored; /* bytes that are in the slab; the rest of the tile reads as zeros */
    uint32_t length;
    uint32_t flags; /* the slab, TILE_FIRST and TILE_LAST */
    uint32_t note;  /* for the kernel at hand */
};

/* The start of every job kernel's parameters. Places are offsets in scratch. */
struct job_params {
    uint32_t tiles;
    uint32_t tile_count;
    uint32_t input;
    uint32_t output;
    uint32_t output_bytes;
};

/* The kernels that compress and decompress, in lz4/ and deflate/. */

/*
 * A tile's note is where in `output` its block goes. A block may take at most its tile's length
 * less that length >> `saving_shift`, and nothing is written past that.
 */
struct compress_params {
    struct job_params job;
    uint32_t sizes; /* in scratch, a word for each tile: its block's bytes, or 0 if too many */
    uint32_t saving_shift;
};

/* A block lies in two pieces, of which the second may be empty. Nothing here need be aligned. */
struct decompress_task {
    uint32_t head, head_bytes;
    uint32_t tail, tail_bytes;
    uint32_t to, length; /* the first `length` bytes of the contents are wanted, and no more */
    uint32_t slabs;      /* of the head | of the tail << 8 | of `to` << 16 */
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
    uint32_t slabs; /* of the head | of the tail << 8 */
};

#endif
