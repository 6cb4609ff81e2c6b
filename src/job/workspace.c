#include "job/workspace.h"

#include <errno.h>
#include <stdlib.h>

#include "job/job.h"

#define LANE_COUNT STORE_LANDINGS
#define TILE_ALIGNMENT 64

/* A lane's scratch is tiles, output and input, in that order. Its pinned memory is the first two.
 */
#define TILES_BYTES (2 * MIB)
#define PINNED_BYTES (TILES_BYTES + LANE_OUTPUT_BYTES)
#define SCRATCH_BYTES (PINNED_BYTES + LANE_INPUT_BYTES)

_Static_assert(LANE_TILES * sizeof(struct tile) <= TILES_BYTES, "the tiles must fit");
_Static_assert(LANE_HALF_TILES * sizeof(struct tile) <= TILES_BYTES / 2, "also in a half");
_Static_assert(DEVICE_SCRATCH_BYTES / LANE_COUNT >= SCRATCH_BYTES, "the lanes must fit");

#define STOP_CHECK_TIME (20 * MILLISECOND)
#define PACE_STEP 4   /* one odd measurement changes the pace by at most this factor */
#define HOST_PACE MIB /* all other operations wait while the host stands in for a kernel */
#define LARGEST_PACE ((uint64_t)LANE_TILES * CHUNK_BYTES)

struct waiter {
    struct waiter *next;
};

/* Lanes of one kind, and who waits for them. */
struct rank {
    struct lane *first, *end;
    struct waiter *waiters; /* under the lanes' lock; oldest first */
};

struct lanes {
    uint64_t smallest_pace;
    _Atomic uint64_t pace[KERNEL_COUNT];

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct rank for_kernels, streams;
    struct lane list[LANE_COUNT + LANE_STREAMS];
};

static void share_memory(struct lanes *lanes, struct store *store, char *pinned)
{
    struct device *device = store_device(store);
    struct lane *lane = lanes->list;
    lanes->for_kernels = (struct rank){lane, .end = lane + LANE_COUNT};
    for (uint64_t scratch = device_scratch(device); lane < lanes->for_kernels.end; lane++) {
        *lane = (struct lane){
            .tiles = (struct tile *)(void *)pinned,
            .output = pinned + TILES_BYTES,
            .device = device,
            .tiles_at = scratch,
            .output_at = scratch + TILES_BYTES,
            .input_at = scratch + PINNED_BYTES,
        };
        lane->landing_at =
            store_landing(store, (unsigned)(lane - lanes->list), &lane->landing_bytes);
        pinned += PINNED_BYTES;
        scratch += SCRATCH_BYTES;
    }
    lanes->streams = (struct rank){lane, .end = lane + LANE_STREAMS};
    for (; lane < lanes->streams.end; lane++, pinned += LANE_STREAM_BYTES)
        lane->output = pinned;
}

struct lanes *lanes_create(struct store *store)
{
    struct device *device = store_device(store);
    char *pinned = device_pin(device, LANE_COUNT * PINNED_BYTES + LANE_STREAMS * LANE_STREAM_BYTES);
    struct lanes *lanes = pinned ? calloc(1, sizeof *lanes) : NULL;
    if (!lanes)
        return NULL;
    bool gpu = device_info(device)->gpu;
    lanes->smallest_pace = gpu ? 16 * MIB : MIB;
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        lanes->pace[i] = gpu ? GIB : 16 * MIB;
    pthread_mutex_init(&lanes->lock, NULL);
    sync_cond_init(&lanes->changed);
    share_memory(lanes, store, pinned);
    return lanes;
}

void lanes_destroy(struct lanes *lanes)
{
    pthread_cond_destroy(&lanes->changed);
    pthread_mutex_destroy(&lanes->lock);
    free(lanes);
}

int lane_await_kernel(struct job *job, enum device_kernel kernel)
{
    while (device_await_kernel(job->device, kernel, STOP_CHECK_TIME))
        if (job_stopped(job))
            return job_stopped(job);
    if (!device_runs_kernel(job->device, kernel))
        job->ran_on = "host";
    return 0;
}

/* Taking turns */

/* The link that points to `waiter`; for NULL, the last. */
static struct waiter **link_to(struct rank *rank, const struct waiter *waiter)
{
    struct waiter **link = &rank->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    return link;
}

/* Prefers the lane that still holds the job's input. */
static struct lane *claim(struct rank *rank, const struct job *job)
{
    struct lane *best = NULL;
    for (struct lane *lane = rank->first; lane < rank->end; lane++)
        if (!lane->taken && (!best || lane->input_job == job->id))
            best = lane;
    if (best)
        best->taken = true;
    return best;
}

static int take(struct job *job, struct rank *rank, struct lane **out)
{
    struct lanes *lanes = job->lanes;
    struct waiter self = {0};
    int status;
    pthread_mutex_lock(&lanes->lock);
    *link_to(rank, NULL) = &self;
    while (!(status = job_stopped(job))) {
        *out = rank->waiters == &self ? claim(rank, job) : NULL;
        if (*out)
            break;
        sync_cond_wait_until(&lanes->changed, &lanes->lock, clock_now() + STOP_CHECK_TIME);
    }
    *link_to(rank, &self) = self.next;
    pthread_cond_broadcast(&lanes->changed);
    pthread_mutex_unlock(&lanes->lock);
    return status;
}

int lane_take(struct job *job, struct lane **out)
{
    int status = take(job, &job->lanes->for_kernels, out);
    if (!status) {
        store_pin(job->store);
        (*out)->pinned = true;
    }
    return status;
}

int lane_take_stream(struct job *job, struct lane **out)
{
    return take(job, &job->lanes->streams, out);
}

void lane_unpin(struct job *job, struct lane *lane)
{
    if (lane->pinned)
        store_unpin(job->store);
    lane->pinned = false;
}

void lane_give(struct job *job, struct lane *lane)
{
    if (lane->landed) /* for a round that was given up */
        lane_wait(lane);
    lane_unpin(job, lane);
    lane_turn_to(lane, 0);
    lane->follows = false;
    pthread_mutex_lock(&job->lanes->lock);
    lane->taken = false;
    pthread_cond_broadcast(&job->lanes->changed);
    pthread_mutex_unlock(&job->lanes->lock);
}

/* A round */

void lane_halve(struct lane *lane, struct lane halves[2])
{
    lane->input_job = 0;
    for (size_t i = 0; i < 2; i++)
        halves[i] = (struct lane){
            .tiles = lane->tiles + i * LANE_HALF_TILES,
            .output = (char *)lane->output + i * LANE_OUTPUT_BYTES / 2,
            .device = lane->device,
            .tiles_at = lane->tiles_at + i * TILES_BYTES / 2,
            .output_at = lane->output_at + i * LANE_OUTPUT_BYTES / 2,
            .input_at = lane->input_at,
            .landing_at = lane->landing_at + i * lane->landing_bytes / 2,
            .landing_bytes = lane->landing_bytes / 2,
        };
}

void lane_turn_to(struct lane *lane, unsigned member)
{
    uint64_t *places[] = {&lane->tiles_at, &lane->output_at, &lane->input_at, &lane->landing_at};
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        *places[i] = device_address_on(*places[i], member);
    lane->member = member;
}

struct job_params lane_params(const struct lane *lane, uint32_t tile_count, size_t output_bytes)
{
    return (struct job_params){
        .tiles = device_scratch_offset(lane->device, lane->tiles_at),
        .tile_count = tile_count,
        .input = device_scratch_offset(lane->device, lane->input_at),
        .output = device_scratch_offset(lane->device, lane->output_at),
        .output_bytes = (uint32_t)output_bytes,
    };
}

void lane_send_input(struct lane *lane, const struct job *job, const void *data, size_t length)
{
    if (lane->input_job != job->id)
        lane->input_members = 0;
    if (!(lane->input_members >> lane->member & 1))
        device_upload(lane->device, lane->input_at, data, length, &lane->wait);
    lane->input_members |= 1U << lane->member;
    lane->input_job = job->id;
}

void lane_send_tiles(struct lane *lane, uint32_t first, uint32_t end)
{
    device_upload(lane->device, lane->tiles_at + first * sizeof(struct tile), lane->tiles + first,
                  (end - first) * sizeof(struct tile), &lane->wait);
}

void lane_send_output(struct lane *lane, size_t bytes)
{
    device_upload(lane->device, lane->output_at, lane->output, bytes, &lane->wait);
}

uint64_t lane_landing(const struct lane *lane, uint32_t length)
{
    return lane->landed + length <= lane->landing_bytes ? lane->landing_at + lane->landed : 0;
}

void lane_land(struct lane *lane, const struct store_chunk *chunk, uint32_t length)
{
    uint64_t landing = lane_landing(lane, length), source = chunk->address;
    if (chunk->kind == STORE_LZ4) {
        source = device_address_on(landing, device_member_of(source));
        device_unpack(lane->device, source, chunk->blob, length, &lane->wait);
    }
    if (source != landing)
        device_move(lane->device, landing, source, length, &lane->wait);
    lane->landed += round_up(length, TILE_ALIGNMENT);
}

void lane_launch(struct lane *lane, const struct device_launch *launch)
{
    device_launch(lane->device, launch, &lane->wait);
}

void lane_fetch(struct lane *lane, size_t bytes)
{
    lane_fetch_to(lane, 0, bytes);
}

void lane_fetch_to(struct lane *lane, size_t offset, size_t bytes)
{
    device_read(lane->device, lane->output_at + offset, (char *)lane->output + offset, bytes,
                &lane->wait);
}

int lane_wait(struct lane *lane)
{
    int status = device_wait(lane->device, &lane->wait);
    lane->wait = (struct device_wait){0};
    lane->landed = 0;
    if (status)
        lane->input_job = 0;
    return status;
}

int lane_collect(struct lane *lane, size_t bytes)
{
    lane_fetch(lane, bytes);
    return lane_wait(lane);
}

/* The pace */

uint64_t lanes_pace(struct lanes *lanes, enum device_kernel kernel)
{
    return device_runs_kernel(lanes->list->device, kernel) ? lanes->pace[kernel] : HOST_PACE;
}

void lanes_measure(struct lanes *lanes, enum device_kernel kernel, uint64_t bytes, uint64_t elapsed)
{
    uint64_t pace = lanes->pace[kernel];
    /* A small round is mostly fixed costs and waiting for others, and says little of the rate. */
    if (bytes < lanes->smallest_pace || (bytes < pace / 2 && elapsed < LANE_TURN_TIME))
        return;
    uint64_t fitting = bytes * LANE_TURN_TIME / max_u64(elapsed, 1);
    pace = clamp_u64(fitting, pace / PACE_STEP, pace * PACE_STEP);
    lanes->pace[kernel] = clamp_u64(pace, lanes->smallest_pace, LARGEST_PACE);
}
