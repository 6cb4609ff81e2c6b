/*
 * Moore's minimisation, over every pair of a state and a decoder node. Each round makes at least
 * one more block, and it gives up past GREP_SMALL_STATES blocks, so the rounds are few.
 */
#include "tools/grep/match/automata/shrink.h"

#include <errno.h>
#include <stdlib.h>

#include "tools/grep/match/intern.h"

#define MAX_PAIRS 4096U
#define MAX_NODES 64U

struct flat {
    uint32_t count, column_count;
    uint8_t column_of[BYTE_VALUES];
    uint8_t sample[BYTE_VALUES]; /* a byte of each column */
    uint16_t *next;              /* [count][column_count] */
    uint8_t blocks[MAX_PAIRS];
    uint32_t block_count;
};

/* Bytes share a column if they have one symbol and every node takes them alike. */
static int find_columns(struct flat *flat, const struct automaton *automaton)
{
    const struct grep_table *header = automaton_header(automaton);
    const uint32_t *nodes = automaton_row(automaton, header->row_count);
    struct intern columns = {0};
    int column = 0;
    for (uint32_t byte = 0; column >= 0 && byte < BYTE_VALUES; byte++) {
        uint32_t key[MAX_NODES + 1] = {header->symbols[byte]}, length = 1;
        for (uint32_t i = 0; (byte & 0xc0) == 0x80 && i < header->node_count; i++)
            key[length++] = nodes[i * GREP_DECODER_WORDS + (byte & 0x3f)];
        column = intern_add(&columns, key, length);
        flat->column_of[byte] = (uint8_t)column;
        flat->sample[(uint8_t)column] = (uint8_t)byte;
    }
    flat->column_count = columns.count;
    intern_free(&columns);
    return column < 0 ? column : 0;
}

static int flatten(struct flat *flat, const struct automaton *automaton)
{
    uint32_t rows = automaton_header(automaton)->row_count;
    uint16_t *next = flat->next = calloc((size_t)flat->count * BYTE_VALUES, sizeof *next);
    if (!next)
        return -ENOMEM;
    for (uint32_t i = 0; i < flat->count; i++) {
        uint32_t from = i / rows * GREP_NODE_UNIT + i % rows;
        for (uint32_t column = 0; column < flat->column_count; column++) {
            uint32_t to = automaton_step_large(automaton, from, flat->sample[column]);
            *next++ = (uint16_t)(to / GREP_NODE_UNIT * rows + to % GREP_NODE_UNIT);
        }
        /* The kernels know the first states by number, so those stay apart and in place. */
        flat->blocks[i] = (uint8_t)min_u64(i, GREP_FIRST_FREE_STATE);
    }
    return 0;
}

static int refine(struct flat *flat)
{
    uint8_t blocks[MAX_PAIRS];
    union {
        uint8_t bytes[BYTE_VALUES + sizeof(uint32_t)];
        uint32_t words[BYTE_VALUES / sizeof(uint32_t) + 1];
    } key = {0};
    struct intern seen = {0};
    const uint16_t *next = flat->next;
    uint32_t done = 0, columns = flat->column_count;
    int block = 0;
    for (; done < flat->count && block >= 0 && seen.count <= GREP_SMALL_STATES; done++) {
        for (uint32_t column = 0; column < columns; column++)
            key.bytes[column] = flat->blocks[*next++];
        key.bytes[columns] = flat->blocks[done];
        block = intern_add(&seen, key.words, columns / sizeof(uint32_t) + 1);
        blocks[done] = (uint8_t)block;
    }
    for (uint32_t i = 0; i < done; i++)
        flat->blocks[i] = blocks[i];
    flat->block_count = seen.count;
    intern_free(&seen);
    return block < 0 ? block : 0;
}

static int replace(struct automaton *automaton, const struct flat *flat)
{
    size_t bytes = (size_t)flat->block_count * BYTE_VALUES;
    uint8_t *table = malloc(bytes), *cell = table;
    if (!table)
        return -ENOMEM;
    /* Blocks are numbered in the order of their first members. */
    for (uint32_t i = 0, block = 0; i < flat->count; i++) {
        if (flat->blocks[i] != block)
            continue;
        for (uint32_t byte = 0; byte < BYTE_VALUES; byte++)
            *cell++ = flat->blocks[flat->next[i * flat->column_count + flat->column_of[byte]]];
        block++;
    }
    free(automaton->table);
    *automaton = (struct automaton){flat->block_count, 0, table, bytes, false};
    return 0;
}

int shrink_automaton(struct automaton *automaton, struct watch *watch)
{
    const struct grep_table *header = automaton_header(automaton);
    uint64_t pairs = (uint64_t)header->row_count * (header->node_count + 1);
    if (header->edge_count || header->node_count > MAX_NODES || pairs > MAX_PAIRS)
        return 0;
    struct flat flat = {.count = (uint32_t)pairs};
    int status = find_columns(&flat, automaton);
    if (!status)
        status = flatten(&flat, automaton);
    for (bool stable = false; !status && !stable;) {
        uint32_t before = flat.block_count;
        status = refine(&flat);
        stable = flat.block_count == before || flat.block_count > GREP_SMALL_STATES;
        if (!status)
            status = watch_count(watch, pairs * flat.column_count);
    }
    if (!status && flat.block_count <= GREP_SMALL_STATES)
        status = replace(automaton, &flat);
    free(flat.next);
    return status;
}
