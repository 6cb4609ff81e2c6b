#include "tools/archive/gather.h"

#include <string.h>

#include "job/window.h"
#include "tools/archive/kernels.h"

void gather_begin(struct gather *gather, struct job *job, struct workspace *workspace,
                  uint64_t address, uint64_t capacity)
{
    *gather = (struct gather){
        .capacity = capacity, .job = job, .workspace = workspace, .address = address};
}

void gather_end(struct gather *gather)
{
    if (gather->status || !gather->span_count)
        return;
    gather->params = workspace_params(gather->workspace, gather->span_count, gather->capacity);
    gather->params.output = device_scratch_offset(gather->job->device, gather->address);
    gather->launch = (struct device_launch){
        .kernel = &kernel_gather,
        .slabs = &gather->slabs,
        .params = &gather->params,
        .params_bytes = sizeof gather->params,
        .groups = gather->span_count,
        .group_size = GATHER_GROUP_SIZE,
    };
    if (gather->host_bytes)
        workspace_send_output(gather->workspace, gather->host_bytes);
    workspace_send_tiles(gather->workspace, 0, gather->span_count);
    workspace_launch(gather->workspace, &gather->launch);
}

static void empty_tables(struct gather *gather)
{
    gather_end(gather);
    int status = workspace_wait(gather->workspace);
    if (!gather->status)
        gather->status = status ? status : job_stopped(gather->job);
    gather->span_count = gather->host_bytes = gather->slabs.count = 0;
    gather->ends_in_host = false;
}

static void add_span(struct gather *gather, struct tile span)
{
    span.note = (uint32_t)gather->size;
    gather->workspace->tiles[gather->span_count++] = span;
    gather->size += span.length;
    gather->ends_in_host = false;
}

/* Makes room in the tables for one more span, and returns the slab number of `address`. */
static uint32_t locate_scratch(struct gather *gather, uint64_t address, uint32_t *offset)
{
    if (gather->span_count == WORKSPACE_HALF_TILES)
        empty_tables(gather);
    int slab;
    while ((slab = device_locate(gather->job->device, &gather->slabs, address, offset)) < 0)
        empty_tables(gather);
    return (uint32_t)slab;
}

void gather_scratch(struct gather *gather, uint64_t address, uint32_t length)
{
    struct tile span = {.stored = length, .length = length};
    span.flags = locate_scratch(gather, address, &span.offset);
    add_span(gather, span);
}

/* Returns how many bytes it took. */
static uint32_t add_host_span(struct gather *gather, const void *data, size_t length)
{
    struct workspace *workspace = gather->workspace;
    if (gather->host_bytes == GATHER_HOST_BYTES)
        empty_tables(gather);
    if (!gather->ends_in_host || workspace->tiles[gather->span_count - 1].length == CHUNK_BYTES) {
        struct tile span = {0};
        span.flags = locate_scratch(gather, workspace->output_at, &span.offset);
        span.offset += gather->host_bytes;
        add_span(gather, span);
        gather->ends_in_host = true;
    }
    struct tile *span = &workspace->tiles[gather->span_count - 1];
    uint32_t taken = (uint32_t)min_u64(
        length, min_u64(CHUNK_BYTES - span->length, GATHER_HOST_BYTES - gather->host_bytes));
    memcpy((char *)workspace->output + gather->host_bytes, data, taken);
    span->stored = span->length += taken;
    gather->host_bytes += taken;
    gather->size += taken;
    return taken;
}

void gather_host(struct gather *gather, const void *data, size_t length)
{
    for (size_t done = 0; done < length;)
        done += add_host_span(gather, (const char *)data + done, length - done);
}

void gather_file(struct gather *gather, const struct store_file *file, uint64_t offset,
                 uint64_t length)
{
    for (uint64_t end = offset + length; offset < end;) {
        struct tile span;
        while (gather->span_count == WORKSPACE_HALF_TILES ||
               !window_tile(gather->job, gather->workspace, &gather->slabs, file,
                            offset / CHUNK_BYTES, &span))
            empty_tables(gather);
        uint32_t start = offset % CHUNK_BYTES;
        span.length = (uint32_t)min_u64(CHUNK_BYTES - start, end - offset);
        span.stored = (uint32_t)min_u64(sub_or_zero(span.stored, start), span.length);
        span.offset += span.stored ? start : 0;
        add_span(gather, span);
        offset += span.length;
    }
}
