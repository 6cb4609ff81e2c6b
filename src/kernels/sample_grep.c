/* Samples for grep. Their automata are random, so that a byte which is misread changes the state.
 */
#include <string.h>

#include "kernels/sample.h"

#define CLASSES 7U
#define ROWS 20U
#define EDGES 12U
#define NODES 2U

static bool is_large(const struct sample *sample)
{
    return sample->kernel >= KERNEL_GREP_LARGE_BODIES;
}

static uint32_t next_state(uint32_t state, bool ends_line, uint32_t random, uint32_t states)
{
    if (state == GREP_SKIPPING)
        return ends_line ? GREP_PASSED : GREP_SKIPPING;
    if (ends_line)
        return state > GREP_SKIPPING && state % 2 ? GREP_SELECTED : GREP_PASSED;
    uint32_t from = state == GREP_SELECTED ? GREP_PASSED : state;
    return GREP_FIRST_FREE_STATE + (from + random) % (states - GREP_FIRST_FREE_STATE);
}

static void make_small_table(struct sample *sample)
{
    uint8_t *table = sample_scratch(sample, SAMPLE_INPUT);
    for (uint32_t byte = 0, seed = 1; byte < 256; byte++)
        for (uint32_t state = 0, random = sample_random(&seed); state < GREP_SMALL_STATES; state++)
            table[state * 256 + byte] =
                (uint8_t)next_state(state, byte == '\n', random, GREP_SMALL_STATES);
    sample->params.grep.state_count = GREP_SMALL_STATES;
    sample->local_bytes = (size_t)GREP_SMALL_STATES * GREP_LOCAL_ROW_BYTES;
}

static uint32_t random_class(uint32_t *seed)
{
    return 1 + sample_random(seed) % (CLASSES - 1);
}

/* Node 2 leads to node 1, as for a character of three bytes. */
static void make_large_table(struct sample *sample)
{
    struct large_table {
        struct grep_table header;
        uint32_t rows[ROWS][CLASSES];
        struct grep_edge edges[EDGES];
        uint32_t nodes[NODES][GREP_DECODER_WORDS];
    } *table = sample_scratch(sample, SAMPLE_INPUT);
    uint32_t seed = 1;
    *table = (struct large_table){.header = {.row_count = ROWS, EDGES, NODES}};
    for (size_t byte = 0; byte < 256; byte++)
        table->header.symbols[byte] = byte == '\n' ? 0 : random_class(&seed);
    table->header.symbols[0xc3] = GREP_NODE_UNIT;
    table->header.symbols[0xe3] = 2 * GREP_NODE_UNIT;
    for (uint32_t symbol = 0; symbol < CLASSES; symbol++)
        for (uint32_t state = 0, random = sample_random(&seed); state < ROWS; state++)
            table->rows[state][symbol] = next_state(state, !symbol, random, ROWS + EDGES);
    for (uint32_t i = 0; i < EDGES; i++) {
        uint32_t first = random_class(&seed);
        table->edges[i] = (struct grep_edge){first << 16 | (first + 2),
                                             GREP_FIRST_FREE_STATE + 2 * i, ROWS + i - 3};
    }
    for (size_t i = 0; i <= GREP_DECODER_BYTES; i++) {
        table->nodes[0][i] = random_class(&seed);
        table->nodes[1][i] = i % 5 == 4 ? 0 : GREP_NODE_UNIT;
    }
    table->nodes[1][GREP_DECODER_BYTES] = table->nodes[1][GREP_DECODER_BYTES + 1] = 1;
    sample->params.grep.class_count = CLASSES;
    sample->params.grep.state_count = (NODES + 1) * GREP_NODE_UNIT;
    sample->local_bytes = GREP_SYMBOLS_BYTES;
}

static void make_table(struct sample *sample)
{
    (is_large(sample) ? make_large_table : make_small_table)(sample);
    sample->params.grep.count_lines = sample->number;
    sample->params.job.output_bytes = SAMPLE_TILES * sizeof(struct grep_summary);
}

bool sample_grep_bodies(struct sample *sample)
{
    size_t tiles = clamp_u64(sample->group_limit / GREP_RANGES, 1, GREP_GROUP_TILES);
    make_table(sample);
    return sample_shape(sample, is_large(sample) ? 1 : 2, sizeof(struct grep_params),
                        div_up(SAMPLE_TILES, tiles), tiles * GREP_RANGES);
}

bool sample_grep_heads(struct sample *sample)
{
    const uint32_t notes[SAMPLE_TILES] = {GREP_PASSED,    GREP_NOTE_AUTO,      GREP_NOTE_AUTO,
                                          GREP_NOTE_AUTO, GREP_NOTE_GUESS | 9, GREP_NOTE_NONE};
    make_table(sample);
    sample_run(sample, sample->memory, KERNEL_GREP_BODIES, &sample->params, 0);
    for (size_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = notes[i];
    return sample_shape(sample, 1, sizeof(struct grep_params), 1, GREP_HEADS_GROUP_SIZE);
}

bool sample_grep_list(struct sample *sample)
{
    make_table(sample);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i == 2 ? GREP_NOTE_NONE : i * 4096;
    sample->params.job.output_bytes = (SAMPLE_TILES - 1) * 4096 * sizeof(struct grep_line) + 16;
    return sample_shape(sample, 1, sizeof(struct grep_params), SAMPLE_TILES, GREP_RANGES);
}
