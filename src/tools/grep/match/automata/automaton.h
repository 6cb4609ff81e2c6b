/*
 * A line automaton is a DFA that reads bytes and, at each line end, says whether the line is
 * selected. It is laid out as the kernels read it: as a small table indexed by state and byte, or
 * as a large one over character classes. cl/grep/grep_abi.h gives both layouts and their rules,
 * and those of the bit-parallel automaton that stands in for a DFA with too many states.
 *
 * To build one: call automaton_begin(), fill in the states from AUTOMATON_MATCHED + 1 on and the
 * row of GREP_PASSED, and call automaton_finish().
 */
#pragma once

#include "common/abi.h"
#include "grep/grep_abi.h"
#include "tools/grep/match/syntax/charset.h"
#include "tools/grep/match/watch.h"

#define AUTOMATON_MAX_BYTES (36 * MIB)
#define AUTOMATON_MATCHED GREP_FIRST_FREE_STATE /* the state after a match, until the line ends */

/* All zeros may be freed. */
struct automaton {
    uint32_t state_count; /* every state of a DFA is below this */
    uint32_t class_count; /* 0 for the small table */
    uint8_t *table;
    size_t bytes;
    bool bit_parallel;
};

struct automaton_shape {
    const struct decoder *decoder;
    uint32_t rows, edges;
    bool invert;
};

/* The size of the large table. */
size_t automaton_bytes(const struct automaton_shape *shape);

/* Fills in only the rows of GREP_SKIPPING and AUTOMATON_MATCHED. Fails with -E2BIG or -ENOMEM. */
int automaton_begin(struct automaton *automaton, const struct automaton_shape *shape);

/*
 * Converts to the small table if the minimised automaton fits. Fails with -ENOMEM or the watch's
 * error.
 */
int automaton_finish(struct automaton *automaton, struct watch *watch);

void automaton_free(struct automaton *automaton);

/* The state to which a line end leads. */
static inline uint32_t automaton_line_end_state(bool matched, bool invert)
{
    return matched != invert ? GREP_SELECTED : GREP_PASSED;
}

/* The parts of the large table. */

static inline struct grep_table *automaton_header(const struct automaton *automaton)
{
    return (struct grep_table *)(void *)automaton->table;
}

static inline uint32_t *automaton_row(const struct automaton *automaton, uint32_t state)
{
    return (uint32_t *)(automaton_header(automaton) + 1) + (size_t)state * automaton->class_count;
}

static inline struct grep_edge *automaton_edge(const struct automaton *automaton, uint32_t state)
{
    uint32_t rows = automaton_header(automaton)->row_count;
    return (struct grep_edge *)automaton_row(automaton, rows) + (state - rows);
}

/* The next state for a class, in the large table. */
uint32_t automaton_follow(const struct automaton *automaton, uint32_t state, uint32_t class_id);

uint32_t automaton_step_large(const struct automaton *automaton, uint32_t state, uint8_t byte);

uint64_t automaton_step_bits(const struct grep_nfa *nfa, uint64_t state, uint8_t byte);

static inline uint64_t automaton_step(const struct automaton *automaton, uint64_t state,
                                      uint8_t byte)
{
    if (automaton->bit_parallel)
        return automaton_step_bits((const void *)automaton->table, state, byte);
    return automaton->class_count ? automaton_step_large(automaton, (uint32_t)state, byte)
                                  : automaton->table[state * BYTE_VALUES + byte];
}

/* How much of the table a kernel keeps in local memory. */
static inline size_t automaton_local_bytes(const struct automaton *automaton)
{
    if (automaton->bit_parallel)
        return sizeof(struct grep_nfa);
    return automaton->class_count ? GREP_SYMBOLS_BYTES
                                  : (size_t)automaton->state_count * GREP_LOCAL_ROW_BYTES;
}
