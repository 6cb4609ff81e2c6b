/*
 * What the host and grep's kernels agree on. The rules of common/abi.h hold here too, except that
 * states have 64 bits. Such fields lie at multiples of 8, so that no compiler adds padding.
 */
#ifndef VRAMFS_GREP_ABI_H
#define VRAMFS_GREP_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#else
typedef ulong uint64_t;
#endif

/*
 * For the kernels of grep_core.h, `input` is the table of an automaton that reads whole lines. The
 * byte that ends a line, and no other, leads to the state GREP_PASSED (the line is not selected) or
 * GREP_SELECTED. Both are also start states for the next line.
 */

#define GREP_PASSED 0U
#define GREP_SELECTED 1U
#define GREP_SKIPPING 2U /* inside a line whose start was not seen */
#define GREP_FIRST_FREE_STATE 3U

/* Up to this many states the table is uchar[state][256], and is kept in local memory. */
#define GREP_SMALL_STATES 96U
/*
 * In local memory, rows are this far apart. With 256, a byte's entry would be in the same bank for
 * every state.
 */
#define GREP_LOCAL_ROW_BYTES 272U

/*
 * The large table, for automata with more states: this header, and then rows, edges and decoder
 * nodes.
 *
 * Each input byte is mapped to a *symbol*. That is either the class of a character or, inside a
 * UTF-8 sequence, a decoder node's number times GREP_NODE_UNIT. The node is added to the state
 * until its character is complete. Class 0 ends a line. Each of the first `row_count` states has a
 * row, which gives the next state for every class. Each of the other states has one edge.
 */
struct grep_table {
    uint32_t symbols[256];
    uint32_t row_count, edge_count, node_count, unused;
};

#define GREP_SYMBOLS_BYTES 1024U

struct grep_edge {
    uint32_t classes; /* the range that leads to `target`: first << 16 | one past the last */
    uint32_t target;
    uint32_t otherwise; /* the state whose transitions apply to all other classes */
};

/*
 * Decoder nodes are numbered from 1. A node has a symbol for each of the 64 continuation bytes, or
 * 0 where that byte is invalid. Then come up to GREP_DECODER_STRAYS classes, padded with zeros:
 * those of the bytes read so far, which apply if they turn out not to form a character.
 */
#define GREP_NODE_SHIFT 21
#define GREP_NODE_UNIT (1U << GREP_NODE_SHIFT)
#define GREP_DECODER_NODES 1023U
#define GREP_DECODER_BYTES 64U
#define GREP_DECODER_STRAYS 3U
#define GREP_DECODER_WORDS (GREP_DECODER_BYTES + GREP_DECODER_STRAYS)

/*
 * A bit-parallel automaton, for a pattern whose DFA would be too large. Its state has a bit for
 * each *position* in the pattern that the last character may have matched, from bit 2 on, and a
 * decoder node's number in `node_bits`. The struct is kept in local memory. It is followed by the
 * positions that match each class, as a uint64_t, and then by the decoder nodes. None match a line
 * end.
 */
#define GREP_NFA_JUMPS 12U
#define GREP_NFA_DECODE 1U /* in `bytes`: this one starts a character of several */

struct grep_moves {
    uint64_t first, last; /* the positions that may start a line, and end one that matches */
    uint64_t shift, stay; /* those that lead to the next position, and to themselves */
    uint64_t node_bits;
    uint32_t jump_count, matches_empty, invert, unused;
};

/* Each position of `from` leads to all of `to`. */
struct grep_jump {
    uint64_t from, to;
};

struct grep_nfa {
    uint64_t bytes[256]; /* the positions that match each */
    struct grep_jump jumps[GREP_NFA_JUMPS];
    uint32_t symbols[256];
    struct grep_moves moves;
    uint32_t class_count, node_count, node_shift, unused[3];
};

#define GREP_RANGE_BYTES 1024U /* of a tile, for one work-item */
#define GREP_RANGES (CHUNK_BYTES / GREP_RANGE_BYTES)
#define GREP_GROUP_TILES 4U
#define GREP_HEADS_GROUP_SIZE 64U

/* For grep_heads, a tile's note says in which state to enter it: GREP_PASSED, or one of these. */
#define GREP_NOTE_NONE 0xffffffffU /* leave this tile out; grep_list takes this too */
#define GREP_NOTE_AUTO 0xfffffffeU /* the state in which grep_bodies left the previous tile */
#define GREP_NOTE_CARRIED 1U       /* the parameters' `carried` */
#define GREP_NOTE_GIVEN 2U         /* the summary's `entered` */
/* As GREP_NOTE_GIVEN, but first run over the last GREP_GUESS_BYTES of the previous tile. */
#define GREP_NOTE_GUESS 3U
#define GREP_GUESS_BYTES 2048U

struct grep_params {
    struct job_params job;
    uint32_t state_count;
    uint32_t class_count; /* 0 for the small table */
    uint32_t count_lines;
    uint32_t bit_parallel, unused;
    uint64_t carried;
};

/*
 * What the kernels report of one tile. A tile consists of a *head*, up to and including its first
 * line end; a *body* of whole lines; and a *tail*. A tile with no line end is all head.
 */
struct grep_summary {
    uint32_t counts; /* of the body: selected lines << 16 | all lines */
    uint32_t flags;  /* GREP_HAS_..., and the head's length less one << 16 */
    uint32_t tail;   /* where the tail starts */
    uint32_t unused;
    uint64_t entered; /* the state in which the head was entered */
    uint64_t left;    /* the state after the tile's last byte */
};

#define GREP_HAS_END 1U
#define GREP_HAS_NUL 2U
#define GREP_HEAD_SELECTED 4U

/*
 * A selected line of a body. For grep_list, a tile's note is the index in `output` of its first
 * such line.
 */
struct grep_line {
    uint32_t span;   /* start << 16 | position of its line end */
    uint32_t before; /* lines of the body before it */
};

#endif
