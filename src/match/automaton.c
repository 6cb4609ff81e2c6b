#include "match/automaton.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static size_t large_bytes(uint32_t states, uint32_t class_count)
{
    return BYTE_VALUES + (size_t)states * class_count * sizeof(uint32_t);
}

uint32_t automaton_state_limit(const struct byte_classes *classes)
{
    return (uint32_t)((AUTOMATON_MAX_BYTES - BYTE_VALUES) / (classes->count * sizeof(uint32_t)));
}

int automaton_begin(struct automaton *automaton, const struct byte_classes *classes,
                    uint32_t states)
{
    size_t bytes = large_bytes(states, classes->count);
    *automaton = (struct automaton){states, classes->count, calloc(1, bytes), bytes};
    if (!automaton->table)
        return -ENOMEM;
    memcpy(automaton->table, classes->of, BYTE_VALUES);
    return 0;
}

int automaton_finish(struct automaton *automaton, uint32_t states)
{
    automaton->state_count = states;
    automaton->bytes = large_bytes(states, automaton->class_count);
    if (states > GREP_SMALL_STATES)
        return 0;
    size_t bytes = (size_t)states * BYTE_VALUES;
    uint8_t *small = malloc(bytes);
    if (!small)
        return -ENOMEM;
    for (uint32_t i = 0; i < bytes; i++)
        small[i] = (uint8_t)automaton_step(automaton, i / BYTE_VALUES, (uint8_t)i);
    free(automaton->table);
    *automaton = (struct automaton){states, 0, small, bytes};
    return 0;
}

void automaton_free(struct automaton *automaton)
{
    free(automaton->table);
    *automaton = (struct automaton){0};
}
