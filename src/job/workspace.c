#include "job/workspace.h"

#include <errno.h>
#include <stdlib.h>

#include "job/job.h"

#define WORKSPACE_COUNT STORE_BOUNCE_BUFFERS
#define TILE_ALIGNMENT 64

/*
 * A workspace's scratch holds tiles, output and input, in that order. Its pinned memory mirrors the
 * tiles and the output.
 */
#define TILES_BYTES (2 * MIB)
#define PINNED_BYTES (TILES_BYTES + WORKSPACE_OUTPUT_BYTES)
#define SCRATCH_BYTES (PINNED_BYTES + WORKSPACE_INPUT_BYTES)

_Static_assert(WORKSPACE_COUNT > 1, "writers must leave one: see next_in_turn()");
_Static_assert(WORKSPACE_TILES * sizeof(struct tile) <= TILES_BYTES, "the tiles must fit");
_Static_assert(WORKSPACE_HALF_TILES * sizeof(struct tile) <= TILES_BYTES / 2, "also in a half");
_Static_assert(DEVICE_SCRATCH_BYTES / WORKSPACE_COUNT >= SCRATCH_BYTES, "the workspaces must fit");

#define AHEAD_BYTES (16 * MIB) /* room on a backed volume for what a job reads to the host */

#define STOP_CHECK_TIME (20 * MILLISECOND)
#define MAX_LAUNCH_CHANGE 4 /* one odd measurement changes a launch size by at most this factor */
/* Small, since all other operations wait while the host runs in place of a kernel. */
#define HOST_LAUNCH_BYTES MIB
#define MAX_LAUNCH_BYTES ((uint64_t)WORKSPACE_TILES * CHUNK_BYTES)

struct waiter {
    struct waiter *next;
    bool writes; /* its job writes to the volume */
};

/* The workspaces of one kind, for kernels or for streams, and the threads that wait for one. */
struct workspace_group {
    struct workspace *first, *end;
    struct waiter *waiters; /* under the workspaces' lock; oldest first */
};

struct workspaces {
    uint64_t min_launch_bytes;
    _Atomic uint64_t launch_bytes[DEVICE_MAX_KERNELS];

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct workspace_group for_kernels, streams;
    struct workspace list[WORKSPACE_COUNT + WORKSPACE_STREAMS];
};

static void divide_memory(struct workspaces *workspaces, struct store *store, char *pinned)
{
    struct device *device = store_device(store);
    struct workspace *workspace = workspaces->list;
    workspaces->for_kernels =
        (struct workspace_group){workspace, .end = workspace + WORKSPACE_COUNT};
    for (uint64_t scratch = device_scratch(device); workspace < workspaces->for_kernels.end;
         workspace++) {
        *workspace = (struct workspace){
            .tiles = (struct tile *)(void *)pinned,
            .output = pinned + TILES_BYTES,
            .store = store,
            .device = device,
            .tiles_at = scratch,
            .output_at = scratch + TILES_BYTES,
            .input_at = scratch + PINNED_BYTES,
        };
        pinned += PINNED_BYTES;
        scratch += SCRATCH_BYTES;
    }
    workspaces->streams = (struct workspace_group){workspace, .end = workspace + WORKSPACE_STREAMS};
    for (; workspace < workspaces->streams.end; workspace++, pinned += WORKSPACE_STREAM_BYTES)
        workspace->output = pinned;
}

struct workspaces *workspaces_create(struct store *store)
{
    struct device *device = store_device(store);
    char *pinned = device_pin(device, WORKSPACE_COUNT * PINNED_BYTES +
                                          WORKSPACE_STREAMS * WORKSPACE_STREAM_BYTES);
    struct workspaces *workspaces = pinned ? calloc(1, sizeof *workspaces) : NULL;
    if (!workspaces)
        return NULL;
    bool gpu = device_info(device)->gpu;
    workspaces->min_launch_bytes = gpu ? 16 * MIB : MIB;
    for (size_t i = 0; i < DEVICE_MAX_KERNELS; i++)
        workspaces->launch_bytes[i] = gpu ? GIB : 16 * MIB;
    pthread_mutex_init(&workspaces->lock, NULL);
    sync_cond_init(&workspaces->changed);
    divide_memory(workspaces, store, pinned);
    return workspaces;
}

void workspaces_destroy(struct workspaces *workspaces)
{
    pthread_cond_destroy(&workspaces->changed);
    pthread_mutex_destroy(&workspaces->lock);
    free(workspaces);
}

int workspace_await_kernel(struct job *job, const struct kernel *kernel)
{
    while (device_await_kernel(job->device, kernel, STOP_CHECK_TIME))
        if (job_stopped(job))
            return job_stopped(job);
    if (!device_runs_kernel(job->device, kernel))
        job->ran_on = "host";
    return 0;
}

/* Taking turns */

/* Returns the link that points to `waiter`, or for NULL the end of the queue. */
static struct waiter **link_to(struct workspace_group *group, const struct waiter *waiter)
{
    struct waiter **link = &group->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    return link;
}

/*
 * Returns the waiter whose turn it is. A job that writes may wait for room while it holds its
 * workspace, and the room may be held by a save or a job that needs a workspace to finish. So
 * writers never get all of them.
 */
static const struct waiter *next_in_turn(const struct workspace_group *group)
{
    size_t left_by_writers = 0;
    for (const struct workspace *workspace = group->first; workspace < group->end; workspace++)
        left_by_writers += !(workspace->taken && workspace->taken_by_writer);
    const struct waiter *waiter = group->waiters;
    while (waiter && waiter->writes && left_by_writers == 1)
        waiter = waiter->next;
    return waiter;
}

/*
 * Takes a free workspace, by preference one that still holds the job's input. NULL if none is free.
 */
static struct workspace *take_free(struct workspace_group *group, const struct job *job)
{
    struct workspace *best = NULL;
    for (struct workspace *workspace = group->first; workspace < group->end; workspace++)
        if (!workspace->taken && (!best || workspace->input_job == job->id))
            best = workspace;
    if (best) {
        best->taken = true;
        best->taken_by_writer = job->output_path;
    }
    return best;
}

static int take(struct job *job, struct workspace_group *group, struct workspace **out)
{
    struct workspaces *workspaces = job->workspaces;
    struct waiter self = {.writes = job->output_path};
    int status;
    pthread_mutex_lock(&workspaces->lock);
    *link_to(group, NULL) = &self;
    while (!(status = job_stopped(job))) {
        *out = next_in_turn(group) == &self ? take_free(group, job) : NULL;
        if (*out)
            break;
        sync_cond_wait_until(&workspaces->changed, &workspaces->lock,
                             clock_now() + STOP_CHECK_TIME);
    }
    *link_to(group, &self) = self.next;
    pthread_cond_broadcast(&workspaces->changed);
    pthread_mutex_unlock(&workspaces->lock);
    return status;
}

static void choose_bounce_buffer(const struct job *job, struct workspace *workspace)
{
    workspace->lends_input = job->lends_input;
    workspace->bounce_at = store_bounce_buffer(
        job->store, (unsigned)(workspace - job->workspaces->list), &workspace->bounce_bytes);
    if (!job->lends_input)
        return;
    if (workspace->input_job != job->id)
        workspace->input_job = 0;
    workspace->bounce_at =
        workspace->input_at + WORKSPACE_KEPT_INPUT_BYTES + WORKSPACE_GENERATOR_BYTES;
    workspace->bounce_bytes =
        WORKSPACE_INPUT_BYTES - WORKSPACE_KEPT_INPUT_BYTES - WORKSPACE_GENERATOR_BYTES;
}

int workspace_acquire(struct job *job, struct workspace **out)
{
    int status = job->holds_scratch ? 0 : store_hold_scratch(job->store, &job->failure);
    job->holds_scratch = !status;
    uint64_t bounce_bytes;
    store_bounce_buffer(job->store, 0, &bounce_bytes);
    store_expect(job->store, min_u64(job->absent_bytes, bounce_bytes + AHEAD_BYTES));
    if (!status)
        status = take(job, &job->workspaces->for_kernels, out);
    if (!status) {
        store_forbid_moves(job->store);
        (*out)->forbids_moves = true;
        choose_bounce_buffer(job, *out);
    }
    return status;
}

int workspace_acquire_stream(struct job *job, struct workspace **out)
{
    store_expect(job->store, min_u64(job->absent_bytes, AHEAD_BYTES));
    return take(job, &job->workspaces->streams, out);
}

void workspace_allow_moves(struct job *job, struct workspace *workspace)
{
    if (workspace->forbids_moves)
        store_allow_moves(job->store);
    workspace->forbids_moves = false;
}

void workspace_release(struct job *job, struct workspace *workspace)
{
    if (workspace->bounce_used) /* a round that was given up may have left transfers queued */
        workspace_wait(workspace);
    workspace_allow_moves(job, workspace);
    workspace_use_card(workspace, 0);
    workspace->follows_chunks = false;
    pthread_mutex_lock(&job->workspaces->lock);
    workspace->taken = false;
    pthread_cond_broadcast(&job->workspaces->changed);
    pthread_mutex_unlock(&job->workspaces->lock);
}

/* A round */

void workspace_halve(struct workspace *workspace, struct workspace halves[2])
{
    workspace->input_job = 0;
    for (size_t i = 0; i < 2; i++)
        halves[i] = (struct workspace){
            .tiles = workspace->tiles + i * WORKSPACE_HALF_TILES,
            .output = (char *)workspace->output + i * WORKSPACE_OUTPUT_BYTES / 2,
            .store = workspace->store,
            .device = workspace->device,
            .tiles_at = workspace->tiles_at + i * TILES_BYTES / 2,
            .output_at = workspace->output_at + i * WORKSPACE_OUTPUT_BYTES / 2,
            .input_at = workspace->input_at,
            .bounce_at = workspace->bounce_at + i * workspace->bounce_bytes / 2,
            .bounce_bytes = workspace->bounce_bytes / 2,
        };
}

void workspace_use_card(struct workspace *workspace, unsigned card)
{
    uint64_t *places[] = {&workspace->tiles_at, &workspace->output_at, &workspace->input_at,
                          &workspace->bounce_at};
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        *places[i] = device_address_on(*places[i], card);
    workspace->card = card;
}

struct job_params workspace_params(const struct workspace *workspace, uint32_t tile_count,
                                   size_t output_bytes)
{
    return (struct job_params){
        .tiles = device_scratch_offset(workspace->device, workspace->tiles_at),
        .tile_count = tile_count,
        .input = device_scratch_offset(workspace->device, workspace->input_at),
        .output = device_scratch_offset(workspace->device, workspace->output_at),
        .output_bytes = (uint32_t)output_bytes,
    };
}

void workspace_send_input(struct workspace *workspace, const struct job *job, const void *data,
                          size_t length)
{
    if (workspace->input_job != job->id)
        workspace->input_cards = 0;
    if (!(workspace->input_cards >> workspace->card & 1))
        device_upload(workspace->device, workspace->input_at, data, length, &workspace->wait);
    workspace->input_cards |= 1U << workspace->card;
    workspace->input_job = job->id;
}

void workspace_send_tiles(struct workspace *workspace, uint32_t first, uint32_t end)
{
    device_upload(workspace->device, workspace->tiles_at + first * sizeof(struct tile),
                  workspace->tiles + first, (end - first) * sizeof(struct tile), &workspace->wait);
}

void workspace_send_output(struct workspace *workspace, size_t bytes)
{
    device_upload(workspace->device, workspace->output_at, workspace->output, bytes,
                  &workspace->wait);
}

uint64_t workspace_next_bounce_address(const struct workspace *workspace, uint32_t length)
{
    return workspace->bounce_used + length <= workspace->bounce_bytes
               ? workspace->bounce_at + workspace->bounce_used
               : 0;
}

void workspace_stage(struct workspace *workspace)
{
    const struct store_file *file = workspace->staged_file;
    if (file && !(file->generator && workspace->lends_input &&
                  file->generator->stage(file->generator, workspace, workspace->staged,
                                         workspace->staged_at)))
        store_stage(workspace->store, workspace->staged_file, workspace->staged,
                    workspace->staged_at, &workspace->wait);
    workspace->staged_file = NULL;
}

static void stage_later(struct workspace *workspace, const struct store_file *file,
                        struct byte_range range, uint64_t address)
{
    struct byte_range *staged = &workspace->staged;
    if (workspace->staged_file != file || range.start != staged->end ||
        address != workspace->staged_at + (staged->end - staged->start)) {
        workspace_stage(workspace);
        workspace->staged_file = file;
        workspace->staged_at = address;
        staged->start = range.start;
    }
    staged->end = range.end;
}

void workspace_bounce_chunk(struct workspace *workspace, const struct store_file *file,
                            const struct store_chunk *chunk, uint32_t length)
{
    uint64_t bounce = workspace_next_bounce_address(workspace, length), source = chunk->address;
    workspace->bounce_used += round_up(length, TILE_ALIGNMENT);
    if (!store_is_resident(chunk->kind)) {
        uint64_t offset = chunk->index * CHUNK_BYTES;
        stage_later(workspace, file, (struct byte_range){offset, offset + length}, bounce);
        return;
    }
    if (chunk->kind == STORE_LZ4) {
        source = device_address_on(bounce, device_card_of(source));
        device_decompress(workspace->device, source, chunk->blob, length, &workspace->wait);
    }
    if (source != bounce)
        device_copy_tracked(workspace->device, bounce, source, length, &workspace->wait);
}

void workspace_launch(struct workspace *workspace, const struct device_launch *launch)
{
    workspace_stage(workspace);
    device_launch(workspace->device, launch, &workspace->wait);
}

void workspace_fetch(struct workspace *workspace, size_t bytes)
{
    workspace_fetch_to(workspace, 0, bytes);
}

void workspace_fetch_to(struct workspace *workspace, size_t offset, size_t bytes)
{
    device_read(workspace->device, workspace->output_at + offset,
                (char *)workspace->output + offset, bytes, &workspace->wait);
}

int workspace_wait(struct workspace *workspace)
{
    workspace_stage(workspace);
    int status = device_wait(workspace->device, &workspace->wait);
    workspace->wait = (struct device_wait){0};
    workspace->bounce_used = 0;
    if (status)
        workspace->input_job = 0;
    return status;
}

int workspace_collect(struct workspace *workspace, size_t bytes)
{
    workspace_fetch(workspace, bytes);
    return workspace_wait(workspace);
}

/* Launch sizes */

static _Atomic uint64_t *launch_bytes_of(struct workspaces *workspaces, const struct kernel *kernel)
{
    return &workspaces->launch_bytes[device_kernel_index(workspaces->list->device, kernel)];
}

uint64_t workspaces_launch_bytes(struct workspaces *workspaces, const struct kernel *kernel)
{
    return device_runs_kernel(workspaces->list->device, kernel)
               ? *launch_bytes_of(workspaces, kernel)
               : HOST_LAUNCH_BYTES;
}

void workspaces_record_round(struct workspaces *workspaces, const struct kernel *kernel,
                             uint64_t bytes, uint64_t elapsed)
{
    uint64_t launch_bytes = *launch_bytes_of(workspaces, kernel);
    /* A small round is mostly fixed costs and waiting for others, and says little of the rate. */
    if (bytes < workspaces->min_launch_bytes ||
        (bytes < launch_bytes / 2 && elapsed < WORKSPACE_TURN_TIME))
        return;
    uint64_t fitting = bytes * WORKSPACE_TURN_TIME / max_u64(elapsed, 1);
    launch_bytes =
        clamp_u64(fitting, launch_bytes / MAX_LAUNCH_CHANGE, launch_bytes * MAX_LAUNCH_CHANGE);
    *launch_bytes_of(workspaces, kernel) =
        clamp_u64(launch_bytes, workspaces->min_launch_bytes, MAX_LAUNCH_BYTES);
}
