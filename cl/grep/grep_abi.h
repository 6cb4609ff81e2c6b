/* What the host and grep's kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_GREP_ABI_H
#define VRAMFS_GREP_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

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
