/*
 * Lanes: the shares of scratch and pinned memory in which kernels run, set aside once for all jobs.
 * A job holds one for a round (upload, launch, read back), and never while it waits for its reader.
 * The store is pinned meanwhile.
 *
 * Each member of a pool has the lane's scratch. A lane starts on the first, and chunks of the
 * others are brought to it, unless the job lets it follow them.
 *
 * A stream is a lane with nothing but `output`, for bringing file contents to the host.
 */
#pragma once

#include "base/clock.h"
#include "store/store.h"

#define LANE_TILES 65536U
#define LANE_INPUT_BYTES (36 * MIB)
#define LANE_OUTPUT_BYTES (10 * MIB)
#define LANE_HALF_TILES 49152U

#define LANE_STREAMS 8
#define LANE_STREAM_BYTES MIB

/* How long a launch should last, and a job should hold a lane. */
#define LANE_TURN_TIME (8 * MILLISECOND)

struct job;
struct lanes;

struct lane {
    struct tile *tiles;             /* pinned: LANE_TILES of them */
    void *output;                   /* pinned: LANE_OUTPUT_BYTES */
    uint64_t landing_bytes, landed; /* scratch for blobs once unpacked, and how much is in use */
    bool follows; /* a job may set this: an empty slab set then moves to its first chunk's member */
    unsigned member;

    /* Private. */
    struct device *device;
    uint64_t tiles_at, output_at, input_at; /* in scratch */
    uint64_t landing_at;
    uint64_t input_job;     /* whose input is in scratch */
    unsigned input_members; /* a bit for each that has it */
    struct device_wait wait;
    bool pinned;
    bool taken; /* under the lanes' lock */
};

/* NULL without memory. */
struct lanes *lanes_create(struct store *store);
void lanes_destroy(struct lanes *lanes);

/* Waits until the kernel can be launched. If the host stands in for it, the job says so. */
int lane_await_kernel(struct job *job, enum device_kernel kernel);

/* Waits for a lane, in turn with other jobs. Fails if the job is stopped. */
int lane_take(struct job *job, struct lane **out);

/* The same for a stream. Any thread of the job may take one. */
int lane_take_stream(struct job *job, struct lane **out);

/* Lets chunks move again, once all work on them is queued. A job must, before it writes a file. */
void lane_unpin(struct job *job, struct lane *lane);

/* All that was queued must have been waited for. */
void lane_give(struct job *job, struct lane *lane);

/*
 * Makes two lanes, each with LANE_HALF_TILES and half the output, for rounds that overlap. They
 * share the room for input, which starts empty, and are not given back.
 */
void lane_halve(struct lane *lane, struct lane halves[2]);

/* What is queued from now on goes to that member. */
void lane_turn_to(struct lane *lane, unsigned member);

/* Where the lane's parts lie, for a kernel. */
struct job_params lane_params(const struct lane *lane, uint32_t tile_count, size_t output_bytes);

/* These queue work. What they are given must stay in place until lane_collect() has returned. */

/* A job has one input, such as an automaton. It is sent only if the lane does not hold it still. */
void lane_send_input(struct lane *lane, const struct job *job, const void *data, size_t length);
void lane_send_tiles(struct lane *lane, uint32_t first, uint32_t end);
void lane_send_output(struct lane *lane, size_t bytes); /* for a kernel that updates it */

/* Where the next blob, or chunk of another member, will land, if there is room for `length` bytes;
 * or 0. */
uint64_t lane_landing(const struct lane *lane, uint32_t length);

/* Brings the start of a chunk there, raw. That place is free once the lane has been waited for. */
void lane_land(struct lane *lane, const struct store_chunk *chunk, uint32_t length);

void lane_launch(struct lane *lane, const struct device_launch *launch);

/* Reads the start of the output into `lane->output`, and waits. -EIO if any step failed. */
int lane_collect(struct lane *lane, size_t bytes);

/* The two steps of lane_collect(). */
void lane_fetch(struct lane *lane, size_t bytes);
int lane_wait(struct lane *lane);

/* As lane_fetch(), but for the bytes from `offset` on. */
void lane_fetch_to(struct lane *lane, size_t offset, size_t bytes);

/* How many bytes to give a kernel, so that its launch holds up other work only briefly. */
uint64_t lanes_pace(struct lanes *lanes, enum device_kernel kernel);

/* Tells the pace that a round over `bytes` took `elapsed` nanoseconds. */
void lanes_measure(struct lanes *lanes, enum device_kernel kernel, uint64_t bytes,
                   uint64_t elapsed);
