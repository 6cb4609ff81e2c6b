#include "tools/grep/match/automata/automaton.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/grep/match/automata/decoder.h"
#include "tools/grep/match/automata/shrink.h"

#define global
#define local
#define INLINE static inline
#include "grep/grep_bits.h"

_Static_assert(sizeof(struct grep_nfa) % 16 == 0, "the kernels copy it in whole vectors");

uint64_t automaton_step_bits(const struct grep_nfa *nfa, uint64_t state, uint8_t byte)
{
    return nfa_advance(nfa->moves, nfa, (const uint64_t *)(nfa + 1), state, byte);
}

size_t automaton_bytes(const struct automaton_shape *shape)
{
    return sizeof(struct grep_table) +
           (size_t)shape->rows * shape->decoder->class_count * sizeof(uint32_t) +
           (size_t)shape->edges * sizeof(struct grep_edge) + shape->decoder->nodes.words.length;
}

/* Makes a state last until the line ends. */
static void fill_waiting_row(const struct automaton *automaton, uint32_t state, uint32_t at_end)
{
    uint32_t *row = automaton_row(automaton, state);
    for (uint32_t i = 0; i < automaton->class_count; i++)
        row[i] = i == END_CLASS ? at_end : state;
}

int automaton_begin(struct automaton *automaton, const struct automaton_shape *shape)
{
    const struct decoder *decoder = shape->decoder;
    size_t bytes = automaton_bytes(shape);
    if (bytes > AUTOMATON_MAX_BYTES)
        return -E2BIG;
    uint32_t states = shape->rows + shape->edges;
    *automaton = (struct automaton){
        .state_count =
            (decoder->nodes.count << GREP_NODE_SHIFT) + (uint32_t)min_u64(states, GREP_NODE_UNIT),
        .class_count = decoder->class_count,
        .table = calloc(1, bytes),
        .bytes = bytes,
    };
    if (!automaton->table)
        return -ENOMEM;
    struct grep_table *header = automaton_header(automaton);
    *header = (struct grep_table){
        .row_count = shape->rows, .edge_count = shape->edges, .node_count = decoder->nodes.count};
    memcpy(header->symbols, decoder->symbols, sizeof header->symbols);
    if (header->node_count)
        memcpy(automaton_edge(automaton, states), decoder->nodes.words.data,
               decoder->nodes.words.length);
    fill_waiting_row(automaton, GREP_SKIPPING, GREP_PASSED);
    fill_waiting_row(automaton, AUTOMATON_MATCHED, automaton_line_end_state(true, shape->invert));
    return 0;
}

int automaton_finish(struct automaton *automaton, struct watch *watch)
{
    memcpy(automaton_row(automaton, GREP_SELECTED), automaton_row(automaton, GREP_PASSED),
           automaton->class_count * sizeof(uint32_t));
    return shrink_automaton(automaton, watch);
}

void automaton_free(struct automaton *automaton)
{
    free(automaton->table);
    *automaton = (struct automaton){0};
}

uint32_t automaton_follow(const struct automaton *automaton, uint32_t state, uint32_t class_id)
{
    while (state >= automaton_header(automaton)->row_count) {
        const struct grep_edge *edge = automaton_edge(automaton, state);
        if (class_id >= edge->classes >> 16 && class_id < (edge->classes & UINT16_MAX))
            return edge->target;
        state = edge->otherwise;
    }
    return automaton_row(automaton, state)[class_id];
}

uint32_t automaton_step_large(const struct automaton *automaton, uint32_t state, uint8_t byte)
{
    const struct grep_table *header = automaton_header(automaton);
    uint32_t symbol = header->symbols[byte];
    if (state >= GREP_NODE_UNIT) {
        const uint32_t *node =
            (const uint32_t *)automaton_edge(automaton, header->row_count + header->edge_count) +
            (size_t)(state / GREP_NODE_UNIT - 1) * GREP_DECODER_WORDS;
        uint32_t continued = (byte & 0xc0) == 0x80 ? node[byte & 0x3f] : 0;
        state %= GREP_NODE_UNIT;
        for (uint32_t i = GREP_DECODER_BYTES; !continued && i < GREP_DECODER_WORDS && node[i]; i++)
            state = automaton_follow(automaton, state, node[i]);
        symbol = continued ? continued : symbol;
    }
    if (symbol < GREP_NODE_UNIT)
        return automaton_follow(automaton, state, symbol);
    return state == GREP_SKIPPING ? state : state + symbol;
}
