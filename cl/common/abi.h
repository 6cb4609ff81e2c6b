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

/*
 * The hashes that are parallel inside a file: a work-group takes a tile, and writes sums. If a tile
 * has several blocks, its note is where their sums start, in blocks. If it is one block, its note
 * is its place among the launch's tiles of its file.
 */
struct hash_params {
    struct job_params job;
    uint32_t first_chunk_low, first_chunk_high; /* the place of tile 0 in its file */
};

/* xxh3.cl: `input` is the secret. */

#define XXH3_GROUP_SIZE 128U
#define XXH3_BLOCK_BYTES 1024U
#define XXH3_STRIPE_BYTES 64U
#define XXH3_SECRET_BYTES 192U

/* fingerprint.cl: a work-group takes a tile, or a pair of tiles, and `output` has a result for
 * each. */

#define FINGERPRINT_GROUP_SIZE 256U

/* Of the tile, padded with zeros to whole XXH3 blocks. `input` is the secret. */
struct fingerprint {
    uint32_t low, high; /* XXH3, 64 bits */
    uint32_t nonzero;   /* 0 only if all bytes are */
};

/* lz4_compress.cl and lz4_decompress.cl: a work-group takes one standard LZ4 block, of at most a
 * chunk. */

#define LZ4_GROUP_SIZE 256U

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

/*
 * deflate_compress.cl and deflate_decompress.cl: a work-group takes one piece, of 1 to CHUNK_BYTES
 * bytes. A piece is Deflate blocks, none of them final, that refer to nothing before the piece and
 * end on a byte boundary. So pieces can be joined, and the bytes 03 00 end the stream.
 *
 * Compression takes compress_params and ignores `saving_shift`. A tile's note is where in `output`
 * its piece goes, at any alignment. It gives size 0 only if DEFLATE_BOUND(length) bytes do not fit
 * there, and writes nothing past the piece. It needs no other scratch.
 *
 * Decompression takes decompress_params. A task fails unless its piece gives exactly `length` bytes
 * and ends with its last bit. So that no input takes long, it also fails past the limits below.
 */

#define DEFLATE_GROUP_SIZE 256U
#define DEFLATE_BOUND(length) ((length) + 16U)
#define DEFLATE_MOST_BYTES (2 * CHUNK_BYTES)
#define DEFLATE_MOST_BLOCKS 1024U

/* xxh32.cl: XXH32 with seed 0 of each range. Launch XXH32_GROUPS(range_count) groups. */

#define XXH32_GROUP_SIZE 64U
#define XXH32_GROUP_RANGES 4U
#define XXH32_GROUPS(ranges) (((ranges) + XXH32_GROUP_RANGES - 1) / XXH32_GROUP_RANGES)
#define XXH32_LONGEST (2 * CHUNK_BYTES)

/* It lies in two pieces, of which either may be empty. Nothing here need be aligned. */
struct xxh32_range {
    uint32_t head, head_bytes;
    uint32_t tail, tail_bytes;
    uint32_t slabs; /* of the head | of the tail << 8 */
};

struct xxh32_params {
    uint32_t ranges; /* in scratch */
    uint32_t range_count;
    uint32_t sums; /* in scratch, a word for each range */
};

/*
 * gather.cl takes job_params. A work-group copies a tile, whose `offset` need not be aligned and
 * which may be longer than a chunk, to the place in `output` that its note gives.
 */

#define GATHER_GROUP_SIZE 256U

/* tar_headers.cl: a work-item takes a block. */

#define TAR_SCAN_GROUP_SIZE 64U
#define TAR_SCAN_BLOCK 512U
#define TAR_SCAN_SLOTS 8192U
#define TAR_SCAN_EXTENSION 8U /* blocks after a header that are taken with it, at most */

/* It is followed by the slots, which hold copies of blocks, in no order. */
struct tar_scan {
    uint32_t count; /* 0 at first. It goes on past the slots */
    uint32_t unused[3];
    uint32_t blocks[TAR_SCAN_SLOTS]; /* which one each slot holds */
};

struct tar_scan_params {
    uint32_t blocks; /* in scratch, at a multiple of 16 */
    uint32_t block_count;
    uint32_t scan; /* likewise */
};

/* blake3.cl */

#define BLAKE3_LEAF_BYTES 1024U
#define BLAKE3_LEAVES (CHUNK_BYTES / BLAKE3_LEAF_BYTES) /* and work-items of a group */

/* crc.cl: `input` is the tables. */

#define CRC_COLUMNS 128U /* work-items of a group */
#define CRC_ROW_BYTES (CRC_COLUMNS * 16)
#define CRC_NIBBLES 32 /* of a column */

struct crc_tables {
    uint32_t polynomial;
    uint32_t nibbles[CRC_NIBBLES * 16]; /* what each value in each place adds, one row on */
    uint32_t to_row_start[CRC_COLUMNS]; /* factors that move a remainder back from a column */
};

/*
 * encode.cl and decode.cl: the tiles are of one file, and `output` is in the first slab. Encoding
 * needs it aligned, and room there, for whole multiples of 16 bytes.
 */

#define CODEC_GROUP_SIZE 256U
#define BASE64_BITS 6U
#define HEX_BITS 4U
#define CODEC_DIGITS(bits) ((bits) == HEX_BITS ? 2U : 4U) /* that make whole bytes */

#define CODEC_ROUND_BYTES (256U << 20) /* at most, so that places in bits fit in 32 */

#define ENCODE_SPAN 16384U /* bytes of text, for a work-group */

/* Places count from the start of `output`. */
struct encode_params {
    struct job_params job;
    uint32_t bits;
    uint32_t first_bit; /* of the first digit, in the tiles */
    uint32_t digits;    /* pads follow them */
    uint32_t first_break, line_bytes, last_break;
};

#define DECODE_TILES 4095U /* at most; a work-group takes one */
#define DECODE_PAD 0x40U   /* the value of '=' */
#define DECODE_NO_FAULT 0xffffffffU

/* What valid text gives, counted from the start of a group of digits. */
#define DECODED_BYTES(bits, symbols, pads) ((symbols) * (bits) / 8 - (pads))

/* Symbols are digits and pads. A foreign letter is no symbol, but counts as a pad. */
struct decode_tally {
    uint32_t symbols, pads;
    uint32_t last; /* the last symbol's value; in a report, plus 256 times its rank in the text */
};

struct decode_report {
    uint32_t fault; /* the place of the first bad character in the tiles */
    struct decode_tally tiles[DECODE_TILES];
};

struct decode_params {
    struct job_params job;
    uint32_t bits;
    uint32_t report;           /* in scratch */
    struct decode_tally start; /* the symbols of an unfinished group, no pads, and the last */
};

/* serial.cl: `output` holds a slice for each work-item, and the kernel updates their states. */

#define SERIAL_GROUP_SIZE 32U /* small, to spread few files over many compute units */
#define SERIAL_SLICE_TILES 4U /* at most; a work-item needs about 2 ms for each */

struct serial_slice {
    uint32_t first_tile, end_tile;
    uint32_t size_low, size_high; /* of the file */
    uint32_t state[8];
};

#define FNV_BASIS 0xcbf29ce484222325UL
#define FNV_PRIME 0x100000001b3UL

/*
 * grep_core.h: `input` is an automaton that reads whole lines. The byte that ends a line, and no
 * other, leads to GREP_PASSED or GREP_SELECTED, and both of those start the next line.
 */

#define GREP_PASSED 0U
#define GREP_SELECTED 1U
#define GREP_SKIPPING 2U /* inside a line whose start was not seen */
#define GREP_FIRST_FREE_STATE 3U

/* Up to this many states the table is uchar[state][256], and is kept in local memory. */
#define GREP_SMALL_STATES 96U
/* There rows are this far apart, or one byte would be in the same bank for every state. */
#define GREP_LOCAL_ROW_BYTES 272U

/*
 * The large table is this header, then rows, edges and decoder nodes.
 *
 * A byte gives a symbol: the class of a character, or a decoder node times GREP_NODE_UNIT. A node
 * is added to the state until its UTF-8 character is complete. Class 0 ends a line. The first
 * states each have a row: the next state for every class. The others each have an edge.
 */
struct grep_table {
    uint32_t symbols[256];
    uint32_t row_count, edge_count, node_count, unused;
};

#define GREP_SYMBOLS_BYTES 1024U

struct grep_edge {
    uint32_t classes; /* the first << 16 | the one after the last */
    uint32_t target;
    uint32_t otherwise; /* the state to ask about other classes */
};

/*
 * Nodes count from 1. Each has a symbol for every continuation byte, or 0 if that is invalid; then
 * the classes that its bytes so far have if no character comes of them, and zeros.
 */
#define GREP_NODE_SHIFT 21
#define GREP_NODE_UNIT (1U << GREP_NODE_SHIFT)
#define GREP_DECODER_NODES 1023U
#define GREP_DECODER_BYTES 64U
#define GREP_DECODER_STRAYS 3U
#define GREP_DECODER_WORDS (GREP_DECODER_BYTES + GREP_DECODER_STRAYS)

#define GREP_RANGE_BYTES 1024U /* of a tile, for one work-item */
#define GREP_RANGES (CHUNK_BYTES / GREP_RANGE_BYTES)
#define GREP_GROUP_TILES 4U
#define GREP_HEADS_GROUP_SIZE 64U

/* A tile's note, for grep_heads: a state, or one of these. */
#define GREP_NOTE_NONE 0xffffffffU /* leave this tile out; grep_list takes this too */
#define GREP_NOTE_AUTO 0xfffffffeU /* the state in which grep_bodies left the tile before */
/* With a state: first run that over the end of the tile before. */
#define GREP_NOTE_GUESS 0x80000000U
#define GREP_GUESS_BYTES 2048U

struct grep_params {
    struct job_params job;
    uint32_t state_count;
    uint32_t class_count; /* 0 for the small table */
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
