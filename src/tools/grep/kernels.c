/* The grep kernels, for either kind of table. cl/grep/grep_core.h says what each does. */
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "kernels/host.h"

#define global
#define min(a, b) ((uint)min_u64(a, b))
#define INLINE static inline
#include "grep/grep_table.h"

struct automaton {
    void *table;
    uint32_t class_count; /* 0 for the small table */
};

static size_t table_bytes(struct host *host, const struct grep_params *params)
{
    if (!params->class_count)
        return (size_t)params->state_count * 256;
    struct grep_table header;
    HOST_GET(host, params->job.input, 0, header);
    return sizeof header + header.edge_count * sizeof(struct grep_edge) +
           ((size_t)header.row_count * params->class_count +
            (size_t)header.node_count * GREP_DECODER_WORDS) *
               sizeof(uint32_t);
}

static uint32_t advance(struct automaton a, uint32_t state, uint8_t byte)
{
    if (!a.class_count)
        return ((const uint8_t *)a.table)[state * 256 + byte];
    const struct grep_table *table = a.table;
    return advance_slowly(table, a.class_count, state, byte, table->symbols[byte]);
}

typedef void tile_scan(struct host *host, struct automaton a, uint32_t index, struct tile tile);

static void scan_tiles(struct host *host, size_t count, tile_scan *scan)
{
    const struct grep_params *params = host->launch.params;
    size_t bytes = table_bytes(host, params);
    struct automaton a = {malloc(bytes), params->class_count};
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
    uint32_t state = GREP_SKIPPING, selected = 0, ends = 0;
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

static uint32_t entering_state(struct host *host, struct automaton a, uint32_t index, uint32_t note)
{
    const struct grep_params *params = host->launch.params;
    if (note == GREP_NOTE_AUTO && index) {
        HOST_GET(host, params->job.output + params->job.output_bytes, index - 1, note);
        note = note == GREP_SKIPPING ? GREP_NOTE_GUESS | GREP_PASSED : note;
    }
    uint32_t state = min(note & ~GREP_NOTE_GUESS, params->state_count - 1);
    if (note & GREP_NOTE_GUESS && index) {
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
    uint32_t state = summary.entered = entering_state(host, a, index, tile.note), at = 0;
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
    for (uint32_t at = 0, start = 0, ends = 0, state = GREP_SKIPPING; at < tile.length; at++) {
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

void host_grep_bodies(struct host *host)
{
    scan_tiles(host, ((const struct job_params *)host->launch.params)->tile_count, scan_body);
}

void host_grep_heads(struct host *host)
{
    scan_tiles(host, ((const struct job_params *)host->launch.params)->tile_count, scan_head);
}

void host_grep_list(struct host *host)
{
    scan_tiles(host, host->launch.groups, list_lines);
}
