/*
 * A line automaton, laid out as the kernels read it. abi.h gives the rules that it must keep.
 *
 * To build one: sort the bytes into classes, automaton_begin(), fill in the rows, and
 * automaton_finish().
 */
#pragma once

#include "abi.h"
#include "util/base.h"

#define AUTOMATON_MAX_BYTES (32 * MIB)
#define BYTE_VALUES 256

/* All zeros may be freed. */
struct automaton {
    uint32_t state_count;
    uint32_t class_count; /* 0 for the small table */
    uint8_t *table;
    size_t bytes;
};

/* Bytes that no state tells apart share a class. */
struct byte_classes {
    uint8_t of[BYTE_VALUES];
    uint32_t count;
};

/* The most states that an automaton over these classes can have. */
uint32_t automaton_state_limit(const struct byte_classes *classes);

/* Makes room for `states` rows, in which every entry is GREP_PASSED. Fails with -ENOMEM. */
int automaton_begin(struct automaton *automaton, const struct byte_classes *classes,
                    uint32_t states);

/* The next state for each class. Not for a finished automaton. */
static inline uint32_t *automaton_row(const struct automaton *automaton, uint32_t state)
{
    return (uint32_t *)(void *)(automaton->table + BYTE_VALUES) +
           (size_t)state * automaton->class_count;
}

/* Keeps the first `states` rows, in the small form if they fit it. Fails with -ENOMEM. */
int automaton_finish(struct automaton *automaton, uint32_t states);

void automaton_free(struct automaton *automaton);

static inline uint32_t automaton_step(const struct automaton *automaton, uint32_t state,
                                      uint8_t byte)
{
    return automaton->class_count ? automaton_row(automaton, state)[automaton->table[byte]]
                                  : automaton->table[state * BYTE_VALUES + byte];
}

/* How much of the table a kernel keeps in local memory. */
static inline size_t automaton_local_bytes(const struct automaton *automaton)
{
    return automaton->class_count ? BYTE_VALUES : automaton->bytes;
}
