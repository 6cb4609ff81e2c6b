/*
 * Defines the grep kernels, for each form of automaton, with their host versions and
 * known-answer tests. cl/grep/grep_core.h says what each does.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "kernels/sample.h"
#include "tools/grep/kernels.h"

#define global
#define local
#define min(a, b) ((uint)min_u64(a, b))
#define INLINE static inline
#include "grep/grep_bits.h"
#include "grep/grep_table.h"

struct automaton {
    void *table;
    uint32_t class_count; /* 0 for the small table */
    bool bit_parallel;
};

static size_t table_bytes(struct host *host, const struct grep_params *params)
{
    if (!params->class_count)
        return (size_t)params->state_count * 256;
    if (params->bit_parallel) {
        struct grep_nfa nfa;
        HOST_GET(host, params->job.input, 0, nfa);
        return sizeof nfa + nfa.class_count * sizeof(uint64_t) +
               (size_t)nfa.node_count * GREP_DECODER_WORDS * sizeof(uint32_t);
    }
    struct grep_table header;
    HOST_GET(host, params->job.input, 0, header);
    return sizeof header + header.edge_count * sizeof(struct grep_edge) +
           ((size_t)header.row_count * params->class_count +
            (size_t)header.node_count * GREP_DECODER_WORDS) *
               sizeof(uint32_t);
}

static uint64_t advance(struct automaton a, uint64_t state, uint8_t byte)
{
    const struct grep_nfa *nfa = a.table;
    if (a.bit_parallel)
        return nfa_advance(nfa->moves, nfa, (const uint64_t *)(nfa + 1), state, byte);
    if (!a.class_count)
        return ((const uint8_t *)a.table)[state * 256 + byte];
    const struct grep_table *table = a.table;
    return advance_slowly(table, a.class_count, (uint32_t)state, byte, table->symbols[byte]);
}

typedef void tile_scan(struct host *host, struct automaton a, uint32_t index, struct tile tile);

static void scan_tiles(struct host *host, size_t count, tile_scan *scan)
{
    const struct grep_params *params = host->launch.params;
    size_t bytes = table_bytes(host, params);
    struct automaton a = {malloc(bytes), params->class_count, params->bit_parallel};
    host->failed |= !a.table;
    if (a.table)
        host_read(host, HOST_SCRATCH, params->job.input, a.table, bytes);
    for (uint32_t i = 0; !host->failed && i < count; i++)
        scan(host, a, i, host_tile(host, &params->job, i));
    free(a.table);
}

static void scan_body(struct host *host, struct automaton a, uint32_t index, struct tile tile)
{
    const struct grep_params *params = host->launch.params;
    const uint8_t *text = host_text(host, tile, host->in);
    uint64_t state = GREP_SKIPPING;
    uint32_t selected = 0, ends = 0;
    for (uint32_t at = 0; at < tile.length; at++) {
        state = advance(a, state, text[at]);
        selected += state == GREP_SELECTED;
        ends += state <= GREP_SELECTED;
    }
    bool counted = ends && (params->count_lines || a.class_count);
    struct grep_summary summary = {0};
    HOST_GET(host, params->job.output, index, summary);
    summary.counts = selected << 16 | (counted ? ends - 1 : 0);
    summary.flags = (ends ? GREP_HAS_END : 0) | (memchr(text, 0, tile.length) ? GREP_HAS_NUL : 0);
    summary.left = state;
    HOST_PUT(host, params->job.output, index, summary);
    HOST_PUT(host, params->job.output + params->job.output_bytes, index, state);
}

static uint64_t entering_state(struct host *host, struct automaton a, uint32_t index, uint32_t note,
                               uint64_t given)
{
    const struct grep_params *params = host->launch.params;
    bool guess = note == GREP_NOTE_GUESS;
    uint64_t state = guess || note == GREP_NOTE_GIVEN ? given
                     : note == GREP_NOTE_CARRIED      ? params->carried
                                                      : GREP_PASSED;
    if (note == GREP_NOTE_AUTO && index) {
        HOST_GET(host, params->job.output + params->job.output_bytes, index - 1, state);
        guess = state == GREP_SKIPPING;
        state = guess ? GREP_PASSED : state;
    }
    if (!a.bit_parallel)
        state = min_u64(state, params->state_count - 1);
    if (guess && index) {
        struct tile before = host_tile(host, &params->job, index - 1);
        before.length = CHUNK_BYTES;
        const uint8_t *text = host_text(host, before, host->in);
        for (uint32_t at = CHUNK_BYTES - GREP_GUESS_BYTES; at < CHUNK_BYTES; at++)
            state = advance(a, state, text[at]);
    }
    return state;
}

static void scan_head(struct host *host, struct automaton a, uint32_t index, struct tile tile)
{
    const struct grep_params *params = host->launch.params;
    if (tile.note == GREP_NOTE_NONE)
        return;
    struct grep_summary summary = {0};
    HOST_GET(host, params->job.output, index, summary);
    uint64_t state = summary.entered = entering_state(host, a, index, tile.note, summary.entered);
    uint32_t at = 0;
    const uint8_t *text = host_text(host, tile, host->in);
    while (at < tile.length && (state = advance(a, state, text[at])) > GREP_SELECTED)
        at++;
    if (at < tile.length) {
        summary.tail = tile.length;
        while (summary.tail > at + 1 &&
               advance(a, GREP_SKIPPING, text[summary.tail - 1]) != GREP_PASSED)
            summary.tail--;
        summary.flags = (summary.flags & (GREP_HAS_END | GREP_HAS_NUL)) | at << 16 |
                        (state == GREP_SELECTED ? GREP_HEAD_SELECTED : 0);
    } else {
        summary.left = state;
        summary.tail = 0;
    }
    HOST_PUT(host, params->job.output, index, summary);
}

static void list_lines(struct host *host, struct automaton a, uint32_t index, struct tile tile)
{
    (void)index;
    const struct job_params *job = host->launch.params;
    struct grep_line line;
    uint64_t room = sub_or_zero(job->output_bytes / sizeof line, tile.note);
    if (!room)
        return;
    struct host_stream lines = {HOST_SCRATCH, (uint32_t)(job->output + tile.note * sizeof line),
                                .room = (uint32_t)(room * sizeof line)};
    const uint8_t *text = host_text(host, tile, host->in);
    uint64_t state = GREP_SKIPPING;
    for (uint32_t at = 0, start = 0, ends = 0; at < tile.length; at++) {
        state = advance(a, state, text[at]);
        if (state > GREP_SELECTED)
            continue;
        line = (struct grep_line){start << 16 | at, ends++ - 1};
        if (state == GREP_SELECTED)
            host_emit(host, &lines, &line, sizeof line);
        start = at + 1;
    }
    host_flush(host, &lines);
}

static void host_grep_bodies(struct host *host)
{
    scan_tiles(host, ((const struct job_params *)host->launch.params)->tile_count, scan_body);
}

static void host_grep_heads(struct host *host)
{
    scan_tiles(host, ((const struct job_params *)host->launch.params)->tile_count, scan_head);
}

static void host_grep_list(struct host *host)
{
    scan_tiles(host, host->launch.groups, list_lines);
}

/* The known-answer tests. Their automata are random, so that any misread byte changes the state. */

#define CLASSES 7U
#define ROWS 20U
#define EDGES 12U
#define NODES 2U

static bool is_large(const struct sample *sample)
{
    return sample->kernel->source == kernel_grep_large_bodies.source;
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
    SAMPLE_PARAMS(sample, grep_params).state_count = GREP_SMALL_STATES;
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
    SAMPLE_PARAMS(sample, grep_params).class_count = CLASSES;
    SAMPLE_PARAMS(sample, grep_params).state_count = (NODES + 1) * GREP_NODE_UNIT;
    sample->local_bytes = GREP_SYMBOLS_BYTES;
}

static uint64_t random_positions(uint32_t *seed)
{
    uint64_t bits = 0;
    for (int i = 0; i < 4; i++)
        bits = bits << 16 ^ sample_random(seed);
    return bits >> 4 << 2;
}

/* Position 2 is always on, so that a state never turns into one of the special ones. */
static void make_nfa(struct sample *sample)
{
    struct nfa_table {
        struct grep_nfa nfa;
        uint64_t classes[CLASSES];
        uint32_t node[GREP_DECODER_WORDS];
    } *table = sample_scratch(sample, SAMPLE_INPUT);
    struct grep_nfa *nfa = &table->nfa;
    uint32_t seed = 1;
    *table = (struct nfa_table){.nfa = {.class_count = CLASSES, .node_count = 1, .node_shift = 63}};
    nfa->moves = (struct grep_moves){.last = 1ULL << 40 | 1U << 9,
                                     .shift = UINT64_MAX << 2,
                                     .node_bits = 1ULL << 63,
                                     .jump_count = GREP_NFA_JUMPS};
    nfa->moves.first = random_positions(&seed) | 4;
    nfa->moves.stay = random_positions(&seed) | 4 | GREP_SKIPPING;
    for (uint32_t i = 0; i < GREP_NFA_JUMPS; i++)
        nfa->jumps[i] = (struct grep_jump){4ULL << 5 * i, 8ULL << 23 * (i + 1) % 59};
    for (uint32_t i = 1; i < CLASSES; i++)
        table->classes[i] = random_positions(&seed) | 4 | GREP_SKIPPING;
    for (size_t byte = 0; byte < 256; byte++) {
        nfa->symbols[byte] = byte == '\n' ? 0 : random_class(&seed);
        nfa->bytes[byte] = table->classes[nfa->symbols[byte]];
    }
    nfa->symbols[0xc3] = GREP_NODE_UNIT;
    nfa->bytes[0xc3] = GREP_NFA_DECODE;
    for (size_t i = 0; i <= GREP_DECODER_BYTES; i++)
        table->node[i] = random_class(&seed);
    SAMPLE_PARAMS(sample, grep_params).class_count = CLASSES;
    SAMPLE_PARAMS(sample, grep_params).bit_parallel = true;
    sample->local_bytes = sizeof *nfa;
}

static void make_table(struct sample *sample)
{
    if (sample->kernel->source == kernel_grep_nfa_bodies.source)
        make_nfa(sample);
    else
        (is_large(sample) ? make_large_table : make_small_table)(sample);
    SAMPLE_PARAMS(sample, grep_params).carried = 12;
    SAMPLE_PARAMS(sample, grep_params).count_lines = sample->number;
    SAMPLE_PARAMS(sample, job_params).output_bytes = SAMPLE_TILES * sizeof(struct grep_summary);
}

static bool sample_grep_bodies(struct sample *sample)
{
    size_t tiles = clamp_u64(sample->group_limit / GREP_RANGES, 1, GREP_GROUP_TILES);
    make_table(sample);
    return sample_shape(sample, is_large(sample) ? 1 : 2, sizeof(struct grep_params),
                        div_up(SAMPLE_TILES, tiles), tiles * GREP_RANGES);
}

static bool sample_grep_heads(struct sample *sample)
{
    const uint32_t notes[SAMPLE_TILES] = {GREP_NOTE_CARRIED, GREP_NOTE_AUTO,  GREP_NOTE_AUTO,
                                          GREP_NOTE_AUTO,    GREP_NOTE_GUESS, GREP_NOTE_NONE};
    make_table(sample);
    sample_run(sample, sample->memory, &kernel_grep_bodies, sample->params, 0);
    for (size_t i = 0; i < SAMPLE_TILES; i++) {
        sample_tiles(sample)[i].note = notes[i];
        ((struct grep_summary *)sample_scratch(sample, SAMPLE_OUTPUT))[i].entered = 12;
    }
    return sample_shape(sample, 1, sizeof(struct grep_params), 1, GREP_HEADS_GROUP_SIZE);
}

static bool sample_grep_list(struct sample *sample)
{
    make_table(sample);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i == 2 ? GREP_NOTE_NONE : i * 4096;
    SAMPLE_PARAMS(sample, job_params).output_bytes =
        (SAMPLE_TILES - 1) * 4096 * sizeof(struct grep_line) + 16;
    return sample_shape(sample, 1, sizeof(struct grep_params), SAMPLE_TILES, GREP_RANGES);
}

extern const char cl_source_grep_small[], cl_source_grep_large[], cl_source_grep_nfa[];

const struct kernel kernel_grep_bodies = {KERNEL_IN(grep_small, grep_bodies), host_grep_bodies,
                                          sample_grep_bodies, .eager = true};
const struct kernel kernel_grep_heads = {KERNEL_IN(grep_small, grep_heads), host_grep_heads,
                                         sample_grep_heads, .eager = true};
const struct kernel kernel_grep_list = {KERNEL_IN(grep_small, grep_list), host_grep_list,
                                        sample_grep_list, .eager = true};
const struct kernel kernel_grep_large_bodies = {
    KERNEL_IN(grep_large, grep_bodies), host_grep_bodies, sample_grep_bodies, .eager = false};
const struct kernel kernel_grep_large_heads = {KERNEL_IN(grep_large, grep_heads), host_grep_heads,
                                               sample_grep_heads, .eager = false};
const struct kernel kernel_grep_large_list = {KERNEL_IN(grep_large, grep_list), host_grep_list,
                                              sample_grep_list, .eager = false};
const struct kernel kernel_grep_nfa_bodies = {KERNEL_IN(grep_nfa, grep_bodies), host_grep_bodies,
                                              sample_grep_bodies, .eager = false};
const struct kernel kernel_grep_nfa_heads = {KERNEL_IN(grep_nfa, grep_heads), host_grep_heads,
                                             sample_grep_heads, .eager = false};
const struct kernel kernel_grep_nfa_list = {KERNEL_IN(grep_nfa, grep_list), host_grep_list,
                                            sample_grep_list, .eager = false};

const struct kernel *const grep_kernels[] = {&kernel_grep_bodies,      &kernel_grep_heads,
                                             &kernel_grep_list,        &kernel_grep_large_bodies,
                                             &kernel_grep_large_heads, &kernel_grep_large_list,
                                             &kernel_grep_nfa_bodies,  &kernel_grep_nfa_heads,
                                             &kernel_grep_nfa_list,    NULL};
