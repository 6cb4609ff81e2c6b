/*
 * Lanes: the shares of scratch and pinned memory in which kernels run, set aside once for all jobs.
 * A job holds one for a round (upload, launch, read back), and never while it waits for its reader.
 */
#pragma once

#include "device/device.h"

#define LANE_TILES 65536U
#define LANE_INPUT_BYTES (36 * MIB)
#define LANE_OUTPUT_BYTES (10 * MIB)

struct job;
struct lanes;

struct lane {
    struct tile *tiles; /* pinned: LANE_TILES of them */
    void *output;       /* pinned: LANE_OUTPUT_BYTES */

    /* Private. */
    struct device *device;
    uint64_t scratch;
    uint64_t input_job; /* whose input is in scratch */
    struct device_wait wait;
    bool taken; /* under the lanes' lock */
};

/* NULL without memory. */
struct lanes *lanes_create(struct device *device);
void lanes_destroy(struct lanes *lanes);

/* Waits until the kernel is compiled. -ENOTSUP if its work-groups cannot have `group_size` items.
 */
int lane_await_kernel(struct job *job, enum device_kernel kernel, size_t group_size);

/* Waits for a lane, in turn with other jobs. Fails if the job is stopped. */
int lane_take(struct job *job, struct lane **out);

/* All that was queued must have been waited for. */
void lane_give(struct job *job, struct lane *lane);

/* Where the lane's parts lie, for a kernel. */
struct job_params lane_params(const struct lane *lane, uint32_t tile_count, size_t output_bytes);

/* These queue work. What they are given must stay in place until lane_collect() has returned. */

/* A job has one input, such as an automaton. It is sent only if the lane does not hold it still. */
void lane_send_input(struct lane *lane, const struct job *job, const void *data, size_t length);
void lane_send_tiles(struct lane *lane, uint32_t count);
void lane_launch(struct lane *lane, const struct device_launch *launch);

/* Reads the start of the output into `lane->output`, and waits. -EIO if any step failed. */
int lane_collect(struct lane *lane, size_t bytes);

/* How many bytes to give a kernel, so that its launch holds up other work only briefly. */
uint64_t lanes_pace(struct lanes *lanes, enum device_kernel kernel);

/* Tells the pace that a round over `bytes` took `elapsed` nanoseconds. */
void lanes_measure(struct lanes *lanes, enum device_kernel kernel, uint64_t bytes,
                   uint64_t elapsed);
