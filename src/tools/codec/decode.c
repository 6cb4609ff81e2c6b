/*
 * The decode job. One kernel counts the symbols of each tile, which tells a second kernel where
 * each tile's bytes go.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "tools/codec/codec.h"
#include "tools/codec/kernels.h"

_Static_assert(sizeof(struct decode_report) <= WORKSPACE_OUTPUT_BYTES, "the report must fit");

static int refuse(struct coding *coding, uint64_t offset, const char *what, const char *advice)
{
    struct job *job = coding->job;
    if (job->request.json)
        document_number(&job->document, "error_offset", offset);
    return error_set(&job->failure, -EILSEQ, "%.300s: invalid %s: %s at offset %" PRIu64 "%s",
                     coding->input->name, codec_name(codec_options(&job->request)->codec), what,
                     offset, advice);
}

static int refuse_character(struct coding *coding, uint64_t offset)
{
    uint8_t byte = 0;
    struct device_wait wait = {0};
    store_read(coding->job->store, &coding->input->file, offset, &byte, 1, &wait);
    int status = device_wait(coding->job->device, &wait);
    if (status)
        return status;
    char what[32];
    if (byte >= ' ' && byte <= '~')
        snprintf(what, sizeof what, "unexpected '%c'", byte);
    else
        snprintf(what, sizeof what, "unexpected byte 0x%02x", byte);
    bool wide = offset ? offset == 1 && !byte : byte >= 0xfe;
    return refuse(coding, offset, what, wide ? "; if it is UTF-16, convert it with iconv" : "");
}

/* Advances the tally past the window, and returns how many bytes the window decodes to. */
static uint64_t add_up(struct coding *coding, const struct decode_report *report)
{
    struct decode_tally sum = coding->tally;
    for (uint32_t i = 0; i < coding->window.tile_count; i++) {
        sum.symbols += report->tiles[i].symbols;
        sum.pads += report->tiles[i].pads;
        sum.last = (uint32_t)max_u64(sum.last, report->tiles[i].last);
    }
    uint32_t bits = coding->bits, made = DECODED_BYTES(bits, coding->tally.symbols, 0);
    coding->tally = (struct decode_tally){sum.symbols % CODEC_DIGITS(bits), 0, sum.last & 255};
    return sub_or_zero(DECODED_BYTES(bits, sum.symbols, 0) - made, sum.pads);
}

static int run_kernels(struct coding *coding, struct workspace *workspace, uint64_t room)
{
    struct device *device = coding->job->device;
    const struct window *window = &coding->window;
    struct decode_report *report = workspace->output;
    struct decode_params params = {coding_params(coding, room), coding->bits,
                                   workspace_params(workspace, 0, 0).output, coding->tally};
    struct device_launch count = {
        .kernel = &kernel_decode_count,
        .slabs = &window->slabs,
        .params = &params,
        .params_bytes = sizeof params,
        .groups = window->tile_count,
        .group_size = CODEC_GROUP_SIZE,
        .needs = &workspace->wait,
    };
    struct device_wait counted = {0};
    struct device_launch decode = count;
    decode.kernel = &kernel_decode;
    decode.needs = &counted;

    workspace_stage(workspace);
    device_launch(device, &count, &counted);
    device_read(device, workspace->output_at + offsetof(struct decode_report, tiles), report->tiles,
                window->tile_count * sizeof *report->tiles, &counted);
    device_flush(device);
    workspace_launch(workspace, &decode);
    workspace_fetch(workspace, sizeof report->fault);
    device_flush(device);
    int status = device_wait(device, &counted);
    int outcome = coding_deliver(coding, status ? 0 : min_u64(add_up(coding, report), room));
    return status ? status : outcome;
}

static int decode_round(struct coding *coding, struct workspace *workspace, uint64_t room)
{
    /* Leave one chunk spare, for the byte that the previous round may have left unfinished. */
    uint64_t tiles = min_u64(room * 8 / coding->bits / CHUNK_BYTES - 1, DECODE_TILES);
    uint64_t first = coding->window.chunk;
    int status = workspace_await_kernel(coding->job, &kernel_decode_count);
    if (!status)
        status = coding_fill(coding, workspace, first, tiles * CHUNK_BYTES);
    if (status)
        return status;
    status = run_kernels(coding, workspace, room);
    /* Bad input is reported before a full volume, since freeing space would not help. */
    if (status && status != -ENOSPC)
        return status;
    const struct decode_report *report = workspace->output;
    if (report->fault != DECODE_NO_FAULT)
        return refuse_character(coding, first * CHUNK_BYTES + report->fault);
    coding->finished = !window_more(&coding->window);
    if (coding->finished && coding->tally.symbols)
        return refuse(coding, coding->input->file.size, "truncated",
                      coding->bits == HEX_BITS ? "; the number of digits is odd"
                                               : "; the last group of 4 lacks digits or '='");
    return status;
}

/* Allows for whole tiles, and for the spare chunk of decode_round(). */
static uint64_t most_bytes(const struct coding *coding)
{
    return (div_up(coding->input->file.size, CHUNK_BYTES) + 2) * CHUNK_BYTES * coding->bits / 8;
}

static int run(struct job *job)
{
    return coding_run(job, &(struct coder){&kernel_decode, decode_round, most_bytes, 1});
}

const struct job_type job_decode = {.reads_files = true, .uses_kernels = true, .run = run};
