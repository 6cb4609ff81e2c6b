#include "job/link_speed.h"

#include "job/workspace.h"

#define TRANSFER_BYTES (8 * MIB)
#define TRIES 4 /* at least; and more, for a while, until this many had the link to themselves */
#define MEASURING_TIME (50 * MILLISECOND)

_Static_assert(TRANSFER_BYTES <= LANE_OUTPUT_BYTES, "a transfer must fit in a lane");

/* Grows with all that a member does. */
static uint64_t work_done(const struct job *job, unsigned member)
{
    struct device_stats stats = device_member_stats(job->device, member);
    return stats.bytes_to_device + stats.bytes_from_device + stats.kernel_launches;
}

/* The best of a few transfers; nothing if one fails. */
static struct link_limit measure(struct job *job, struct lane *lane, enum link_direction direction)
{
    uint64_t best = UINT64_MAX, deadline = clock_now() + MEASURING_TIME;
    unsigned quiet = 0;
    for (unsigned tries = 0; tries < TRIES || (quiet < TRIES && clock_now() < deadline); tries++) {
        device_drain(job->device);
        uint64_t work = work_done(job, lane->member), started = clock_now();
        (direction == LINK_TO_DEVICE ? lane_send_output : lane_fetch)(lane, TRANSFER_BYTES);
        if (lane_wait(lane))
            return (struct link_limit){0};
        best = clamp_u64(clock_now() - started, 1, best);
        quiet += work_done(job, lane->member) - work == TRANSFER_BYTES;
    }
    return (struct link_limit){TRANSFER_BYTES * SECOND / best, .disturbed = !quiet};
}

int link_measure_once(struct link_meter *meter, struct job *job)
{
    if (atomic_exchange(&meter->claimed, true))
        return 0;
    struct lane *lane;
    int status = lane_take(job, &lane);
    if (status) {
        meter->claimed = false;
        return status;
    }
    lane_unpin(job, lane);
    for (unsigned member = 0; member < device_members(job->device); member++) {
        lane_turn_to(lane, member);
        for (enum link_direction way = 0; way < LINK_DIRECTIONS; way++)
            meter->limits[member][way] = measure(job, lane, way);
    }
    lane_give(job, lane);
    meter->measured = true;
    return 0;
}
