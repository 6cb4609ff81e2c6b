#include "tools/grep/reader.h"

#include <errno.h>
#include <string.h>

#include "archive/archive_abi.h"
#include "job/window.h"
#include "tools/archive/kernels.h"
#include "tools/grep/options.h"

#define ROUND_BYTES (8 * MIB) /* read between two checks of whether the job was stopped */

/*
 * A margin is read on both sides of what is asked for. While fills follow each other, it doubles on
 * the side that they move to, since most lines are short and some are huge.
 */
#define FIRST_MARGIN (8 * KIB)
#define LARGEST_MARGIN (512 * KIB)

/* From this many ranges or bytes on, a launch and one pinned transfer beat plain reads. */
#define KERNEL_RANGES 64
#define KERNEL_BYTES (256 * KIB)

_Static_assert(READER_GATHER_BYTES <= WORKSPACE_OUTPUT_BYTES, "a gather must fit in a workspace");

void reader_free(struct reader *reader)
{
    buf_free(&reader->cache);
}

static int read_ranges(struct job *job, const struct reader_range *ranges, size_t count)
{
    struct device_wait wait = {0};
    for (const struct reader_range *range = ranges; range < ranges + count; range++)
        if (range->start < range->end)
            store_read(job->store, range->file, range->start, range->data,
                       range->end - range->start, &wait);
    return device_wait(job->device, &wait);
}

/* Gathering on the device */

/* What is left to gather: from `done` bytes into `range`, up to `end`. */
struct gathering {
    const struct reader_range *range, *end;
    uint64_t done;
};

/* One launch. Each of its spans is the part of a range that lies in one chunk. */
struct round {
    struct slab_set slabs;
    uint32_t span_count, bytes;

    /* The chunk of the last span. It is kept, since making a tile may decompress the chunk. */
    const struct store_file *file;
    uint64_t chunk;
    struct tile tile;
};

/* Adds a span from `at` on. Returns its length, or 0 if the round is full. */
static uint32_t add_span(struct job *job, struct workspace *workspace, struct round *round,
                         const struct reader_range *range, uint64_t at)
{
    uint64_t chunk = at / CHUNK_BYTES;
    if (round->span_count == WORKSPACE_TILES)
        return 0;
    if ((range->file != round->file || chunk != round->chunk) &&
        !window_tile(job, workspace, &round->slabs, range->file, chunk, &round->tile))
        return 0;
    round->file = range->file;
    round->chunk = chunk;
    uint32_t start = at % CHUNK_BYTES;
    uint32_t length = (uint32_t)min_u64(CHUNK_BYTES - start, range->end - at);
    uint32_t stored = (uint32_t)min_u64(sub_or_zero(round->tile.stored, start), length);
    workspace->tiles[round->span_count++] = (struct tile){
        round->tile.offset + (stored ? start : 0), stored, length, round->tile.flags, round->bytes};
    round->bytes += length;
    return length;
}

static void plan_round(struct job *job, struct workspace *workspace, struct gathering *left,
                       struct round *round)
{
    for (; left->range < left->end; left->range++, left->done = 0) {
        while (left->range->start + left->done < left->range->end) {
            uint32_t length =
                add_span(job, workspace, round, left->range, left->range->start + left->done);
            if (!length)
                return;
            left->done += length;
        }
    }
}

static int gather_round(struct job *job, struct workspace *workspace, struct gathering *left)
{
    char *target = left->range->data + left->done;
    struct round round = {0};
    workspace->follows_chunks = true;
    plan_round(job, workspace, left, &round);
    if (!round.span_count)
        return left->range < left->end ? -EIO : 0;
    struct job_params params = workspace_params(workspace, round.span_count, round.bytes);
    struct device_launch launch = {
        .kernel = &kernel_gather,
        .slabs = &round.slabs,
        .params = &params,
        .params_bytes = sizeof params,
        .groups = round.span_count,
        .group_size = GATHER_GROUP_SIZE,
    };
    workspace_send_tiles(workspace, 0, round.span_count);
    workspace_launch(workspace, &launch);
    int status = workspace_collect(workspace, round.bytes);
    if (!status)
        memcpy(target, workspace->output, round.bytes);
    return status;
}

/* A kernel reads zeros or stale bytes where a plain read would fail. */
static bool any_damaged(struct store *store, const struct reader_range *ranges, size_t count)
{
    if (!store_damage_epoch(store))
        return false;
    for (const struct reader_range *range = ranges; range < ranges + count; range++)
        if (store_damaged(store, range->file, range->start / CHUNK_BYTES,
                          div_up(range->end, CHUNK_BYTES)))
            return true;
    return false;
}

static int gather_on_device(struct job *job, const struct reader_range *ranges, size_t count)
{
    for (struct gathering left = {ranges, ranges + count, 0}; left.range < left.end;) {
        struct workspace *workspace;
        int status = workspace_acquire(job, &workspace);
        if (status)
            return status;
        status = gather_round(job, workspace, &left);
        workspace_release(job, workspace);
        if (status)
            return status;
    }
    return any_damaged(job->store, ranges, count) ? -EIO : 0;
}

int reader_gather(struct reader *reader, const struct reader_range *ranges, size_t count)
{
    struct job *job = reader->job;
    if (!count)
        return 0;
    const struct reader_range *last = &ranges[count - 1];
    uint64_t bytes = (uint64_t)(last->data - ranges->data) + (last->end - last->start);
    if (count < KERNEL_RANGES && bytes < KERNEL_BYTES)
        return read_ranges(job, ranges, count);
    int status = workspace_await_kernel(job, &kernel_gather);
    if (status)
        return status;
    return device_runs_kernel(job->device, &kernel_gather) ? gather_on_device(job, ranges, count)
                                                           : read_ranges(job, ranges, count);
}

/* The cache */

void reader_lend_range(struct reader *reader, const struct reader_range *range)
{
    if (range->data == reader->lent[0].data && range->end == reader->lent[0].end)
        return;
    reader->lent[1] = reader->lent[0];
    reader->lent[0] = *range;
}

void reader_return_ranges(struct reader *reader)
{
    memset(reader->lent, 0, sizeof reader->lent);
}

static int fill(struct reader *reader, const struct store_file *file, uint64_t start, uint64_t end)
{
    struct reader_range *cached = &reader->cached;
    bool adjoins = file == cached->file && start <= cached->end && end >= cached->start;
    reader->margin = adjoins ? min_u64(2 * reader->margin, LARGEST_MARGIN) : FIRST_MARGIN;
    reader->misses++;
    bool backward = start < cached->start;
    start = sub_or_zero(start, backward ? reader->margin : FIRST_MARGIN);
    end = min_u64(end + (backward ? FIRST_MARGIN : reader->margin), file->size);
    cached->file = NULL;
    buf_truncate(&reader->cache, 0);
    char *data = buf_extend(&reader->cache, end - start);
    if (!data)
        return -ENOMEM;
    for (uint64_t at = start; at < end; at += ROUND_BYTES) {
        struct reader_range range = {file, at, min_u64(at + ROUND_BYTES, end), data + (at - start)};
        int status = read_ranges(reader->job, &range, 1);
        if (status || (status = job_stopped(reader->job)))
            return status;
    }
    *cached = (struct reader_range){file, start, end, data};
    return 0;
}

/* Gives a range on the host that holds at least the bytes from `start` up to `end`. */
static int find_range(struct reader *reader, const struct store_file *file, uint64_t start,
                      uint64_t end, const struct reader_range **out)
{
    const struct reader_range *ranges[] = {&reader->lent[0], &reader->lent[1], &reader->cached};
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
        *out = ranges[i];
        if (file == ranges[i]->file && start >= ranges[i]->start && end <= ranges[i]->end)
            return 0;
    }
    *out = &reader->cached;
    return fill(reader, file, start, end);
}

int reader_get(struct reader *reader, const struct store_file *file, uint64_t start, size_t length,
               const char **data)
{
    const struct reader_range *range;
    int status = find_range(reader, file, start, start + length, &range);
    if (!status)
        *data = range->data + (start - range->start);
    return status;
}

int reader_find_end(struct reader *reader, const struct store_file *file, uint64_t *at)
{
    char line_end = grep_options(&reader->job->request)->line_end;
    for (const char *end = NULL; !end && *at < file->size;) {
        const struct reader_range *range;
        int status = find_range(reader, file, *at, *at + 1, &range);
        if (status)
            return status;
        end = memchr(range->data + (*at - range->start), line_end, range->end - *at);
        *at = end ? range->start + (uint64_t)(end - range->data) : range->end;
    }
    return 0;
}

int reader_step_back(struct reader *reader, const struct store_file *file, uint64_t *at)
{
    char line_end = grep_options(&reader->job->request)->line_end;
    --*at;
    for (const char *end = NULL; !end && *at;) {
        const struct reader_range *range;
        int status = find_range(reader, file, *at - 1, *at, &range);
        if (status)
            return status;
        end = memrchr(range->data, line_end, *at - range->start);
        *at = range->start + (end ? (uint64_t)(end + 1 - range->data) : 0);
    }
    return 0;
}
