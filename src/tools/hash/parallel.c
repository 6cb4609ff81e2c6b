/*
 * Runs a hasher over windows of files. Two rounds take turns in the halves of a workspace, so that
 * the host chains the sums of one while the device computes and sends those of the next. With
 * several cards, each round runs on the card that has its chunks.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/trace.h"
#include "hash/hash_abi.h"
#include "job/window.h"
#include "job/workspace.h"
#include "tools/hash/hasher.h"
#include "tools/hash/job.h"

/*
 * The most bytes in a round. It leaves a spare tile for each part, since any may end in a short
 * one.
 */
#define ROUND_BYTES ((uint64_t)(WORKSPACE_HALF_TILES - WINDOW_PARTS) * CHUNK_BYTES)

/*
 * The last bytes of a file, for `hasher->finish`. Each read has its own wait, so that a damaged
 * file fails alone.
 */
struct ending {
    struct device_wait wait;
    uint8_t bytes[HASHER_ENDING_BYTES];
};

struct round {
    struct workspace *workspace;
    uint64_t zeros; /* bytes of a hole that was skipped just before the window */
    struct window window;
    struct buf endings; /* of struct ending: one for each part, if the hasher wants them */
    struct hash_params params;
    struct device_launch launch;
    uint64_t started;
};

struct parallel {
    struct hashing *hashing;
    struct job *job;
    const struct hasher *hasher;
    /* What no round has taken yet: from `chunk` of `entry`, up to the entry `end`. */
    size_t entry, end;
    uint64_t chunk;
    union hash_state state; /* of the file at hand */
    struct round rounds[2];
};

/* Starting a round */

/* Skips a hole, but never a file's last chunk, and returns how many bytes it skipped. */
static uint64_t skip_hole(struct parallel *parallel)
{
    const struct store_file *file = &parallel->job->view->entries[parallel->entry].file;
    if (!parallel->hasher->absorb_zeros || !file->size)
        return 0;
    uint64_t end = (file->size - 1) / CHUNK_BYTES;
    struct store_iter iter;
    struct store_chunk next;
    store_iter_init(&iter, parallel->job->store, file, parallel->chunk);
    if (store_iter_next(&iter, &next))
        end = min_u64(end, next.index);
    uint64_t chunks = min_u64(end - parallel->chunk, parallel->hasher->zeros_at_once / CHUNK_BYTES);
    parallel->chunk += chunks;
    return chunks * CHUNK_BYTES;
}

static int fill_window(struct parallel *parallel, struct round *round)
{
    const struct hasher *hasher = parallel->hasher;
    struct window *window = &round->window;
    round->zeros = skip_hole(parallel);
    bool in_hole = round->zeros && round->zeros == hasher->zeros_at_once;
    window->entry = parallel->entry;
    window->chunk = parallel->chunk;
    window->end = in_hole ? parallel->entry : parallel->end;

    uint64_t fitting = WORKSPACE_OUTPUT_BYTES / 2 / hasher->sum_bytes * hasher->block_bytes;
    uint64_t launch_bytes = workspaces_launch_bytes(parallel->job->workspaces, hasher->kernel) / 2;
    int status = window_fill(window, round->workspace,
                             min_u64(min_u64(launch_bytes, fitting), ROUND_BYTES), 0);
    parallel->entry = window->entry;
    parallel->chunk = window->chunk;
    return status;
}

static int queue_endings(struct parallel *parallel, struct round *round)
{
    size_t count = window_part_count(&round->window);
    buf_truncate(&round->endings, 0);
    if (!parallel->hasher->ending_length || !count)
        return 0;
    struct ending *endings = buf_extend(&round->endings, count * sizeof *endings);
    if (!endings)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct window_part *part = &window_parts(&round->window)[i];
        const struct store_file *file = &part->entry->file;
        size_t length = part->last ? parallel->hasher->ending_length(file->size) : 0;
        endings[i].wait = (struct device_wait){0};
        if (length)
            store_read(parallel->job->store, file, file->size - length, endings[i].bytes, length,
                       &endings[i].wait);
    }
    return 0;
}

/* Gives the tiles the notes that struct hash_params describes, and returns the number of blocks. */
static uint32_t write_notes(const struct window *window, uint32_t block_bytes)
{
    uint32_t blocks = 0, in_file = 0;
    struct tile *tiles = window->workspace->tiles;
    for (struct tile *tile = tiles; tile < tiles + window->tile_count; tile++) {
        tile->note = block_bytes == CHUNK_BYTES ? in_file : blocks;
        in_file = tile->flags & TILE_LAST ? 0 : in_file + 1;
        blocks += (tile->length + block_bytes - 1) / block_bytes;
    }
    return blocks;
}

static void queue_kernel(struct parallel *parallel, struct round *round)
{
    const struct hasher *hasher = parallel->hasher;
    const struct window *window = &round->window;
    size_t bytes = (size_t)write_notes(window, hasher->block_bytes) * hasher->sum_bytes;
    uint64_t first_chunk = window_parts(window)->first_chunk;
    round->params =
        (struct hash_params){workspace_params(round->workspace, window->tile_count, bytes),
                             (uint32_t)first_chunk, (uint32_t)(first_chunk >> 32)};
    round->launch = (struct device_launch){
        .kernel = hasher->kernel,
        .slabs = &window->slabs,
        .params = &round->params,
        .params_bytes = sizeof round->params,
        .groups = window->tile_count,
        .group_size = hasher->group_size,
    };
    round->started = clock_now();
    if (hasher->input)
        workspace_send_input(round->workspace, parallel->job, hasher->input(), hasher->input_bytes);
    workspace_send_tiles(round->workspace, 0, window->tile_count);
    workspace_launch(round->workspace, &round->launch);
    workspace_fetch(round->workspace, bytes);
    device_flush(parallel->job->device);
}

/* Leaves nothing queued if it fails. */
static int start_round(struct parallel *parallel, struct round *round)
{
    int status = fill_window(parallel, round);
    if (!status)
        status = queue_endings(parallel, round);
    if (!status && round->window.tile_count)
        queue_kernel(parallel, round);
    if (status)
        workspace_wait(round->workspace);
    return status;
}

/* Ending a round */

static void finish_file(struct parallel *parallel, const struct view_entry *entry,
                        struct ending *ending)
{
    size_t index = (size_t)(entry - parallel->job->view->entries);
    int error = ending ? device_wait(parallel->job->device, &ending->wait) : 0;
    if (!error)
        parallel->hasher->finish(&parallel->state, entry->file.size, ending ? ending->bytes : NULL,
                                 parallel->hashing->results[index].digest);
    hash_conclude(parallel->hashing, index, error);
    parallel->hasher->init(&parallel->state);
}

static void absorb_round(struct parallel *parallel, struct round *round)
{
    const struct hasher *hasher = parallel->hasher;
    if (round->zeros)
        hasher->absorb_zeros(&parallel->state, round->zeros);
    uint64_t done = round->zeros;
    const char *sums = round->workspace->output;
    for (size_t i = 0; i < window_part_count(&round->window); i++) {
        const struct window_part *part = &window_parts(&round->window)[i];
        uint64_t bytes = min_u64((uint64_t)part->tile_count * CHUNK_BYTES,
                                 part->entry->file.size - part->first_chunk * CHUNK_BYTES);
        if (bytes)
            hasher->absorb(&parallel->state, sums, bytes, part->last);
        sums += div_up(bytes, hasher->block_bytes) * hasher->sum_bytes;
        done += bytes;
        if (part->last)
            finish_file(parallel, part->entry,
                        hasher->ending_length ? BUF_ITEMS(&round->endings, struct ending) + i
                                              : NULL);
    }
    parallel->job->done_bytes += done;
}

/*
 * Waits for the round and chains its sums. If `status` tells of an earlier failure, it only waits.
 */
static int end_round(struct parallel *parallel, struct round *round, int status)
{
    int outcome = workspace_wait(round->workspace);
    for (size_t i = 0; i < BUF_COUNT(&round->endings, struct ending); i++)
        device_wait(parallel->job->device, &BUF_ITEMS(&round->endings, struct ending)[i].wait);
    if (round->window.tile_count)
        trace_timed(TRACE_JOB_LAUNCH, round->window.bytes, round->started);
    if (!status && !outcome)
        absorb_round(parallel, round);
    return status ? status : outcome;
}

/* Runs rounds until it is time to print, and to let other jobs have the workspace. */
static int take_turn(struct parallel *parallel, struct workspace *workspace)
{
    struct workspace halves[2];
    workspace_halve(workspace, halves);
    halves[0].follows_chunks = halves[1].follows_chunks = true;
    struct round *ahead = &parallel->rounds[0], *behind = &parallel->rounds[1];
    ahead->workspace = &halves[0];
    behind->workspace = &halves[1];
    uint64_t started = clock_now(), bytes = 0;
    int status = start_round(parallel, ahead);
    for (bool more = !status; more;) {
        more = !status && parallel->entry < parallel->end &&
               clock_now() - started < WORKSPACE_TURN_TIME;
        if (more)
            more = !(status = start_round(parallel, behind));
        status = end_round(parallel, ahead, status);
        bytes += ahead->window.bytes;
        struct round *ended = ahead;
        ahead = behind;
        behind = ended;
    }
    workspaces_record_round(parallel->job->workspaces, parallel->hasher->kernel, bytes,
                            clock_now() - started);
    return status;
}

int hash_parallel(struct hashing *hashing, const struct hasher *hasher, size_t first, size_t end)
{
    struct job *job = hashing->job;
    struct parallel parallel = {
        .hashing = hashing,
        .job = job,
        .hasher = hasher,
        .entry = first,
        .end = end,
        .rounds = {{.window = window_begin(job)}, {.window = window_begin(job)}},
    };
    hasher->init(&parallel.state);
    int status = workspace_await_kernel(job, hasher->kernel);
    struct workspace *workspace;
    while (!status && parallel.entry < end && !(status = workspace_acquire(job, &workspace))) {
        status = take_turn(&parallel, workspace);
        workspace_release(job, workspace);
        if (!status)
            status = hash_print(hashing);
    }
    for (size_t i = 0; i < ARRAY_LEN(parallel.rounds); i++) {
        window_free(&parallel.rounds[i].window);
        buf_free(&parallel.rounds[i].endings);
    }
    return status;
}
