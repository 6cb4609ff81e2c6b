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

/* move.cl: many small ranges between the slabs and scratch. */

#define MOVE_PIECES 64 /* keeps the arguments within the 1 KiB that every device allows */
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
#define TILE_SLAB 0xffU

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

/* xxh3.cl: `input` is the secret; a tile's note is where its block sums start, in blocks. */

#define XXH3_BLOCK_BYTES 1024U
#define XXH3_STRIPE_BYTES 64U
#define XXH3_SECRET_BYTES 192U

/*
 * grep.cl: `input` is an automaton that reads whole lines. The byte that ends a line, and no other,
 * leads to GREP_PASSED or GREP_SELECTED, and both of those start the next line.
 */

#define GREP_PASSED 0U
#define GREP_SELECTED 1U
#define GREP_SKIPPING 2U /* inside a line whose start was not seen */
#define GREP_FIRST_FREE_STATE 3U

/* Up to this many states the table is uchar[state][256], and is kept in local memory. */
#define GREP_SMALL_STATES 96U

#define GREP_RANGE_BYTES 1024U /* of a tile, for one work-item */
#define GREP_RANGES (CHUNK_BYTES / GREP_RANGE_BYTES)
#define GREP_GROUP_TILES 4U

/* A tile's note, for grep_heads: a state, or one of these. */
#define GREP_NOTE_NONE 0xffffffffU /* leave this tile out; grep_list takes this too */
#define GREP_NOTE_AUTO 0xfffffffeU /* the state in which grep_bodies left the tile before */
/* With a state: first run that over the end of the tile before. */
#define GREP_NOTE_GUESS 0x80000000U

struct grep_params {
    struct job_params job;
    uint32_t state_count;
    uint32_t class_count; /* 0 for the small table; else uchar[256] classes, then uint[][] */
    uint32_t count_lines;
};

/*
 * A tile is a head, up to and with its first line end; a body of whole lines; and a tail.
 * A tile with no line end is all head.
 */
struct grep_summary {
    uint32_t counts;  /* of the body: selected lines << 16 | all lines */
    uint32_t flags;   /* GREP_HAS_..., and the head's length less one << 16 */
    uint32_t tail;    /* where the tail starts */
    uint32_t entered; /* the state in which the head was entered */
    uint32_t left;    /* the state after the tile's last byte */
};

#define GREP_HAS_END 1U
#define GREP_HAS_NUL 2U
#define GREP_HEAD_SELECTED 4U

/* A selected line of a body. A tile's note, for grep_list, is the index of its first. */
struct grep_line {
    uint32_t span;   /* start << 16 | position of its line end */
    uint32_t before; /* lines of the body before it */
};

#endif
