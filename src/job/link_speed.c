#include "job/link_speed.h"

#include "job/workspace.h"

#define TRANSFER_BYTES (8 * MIB)
/*
 * The minimum; more are made, for up to MEASURING_TIME, until this many ran with no other traffic.
 */
#define TRIES 4
#define MEASURING_TIME (50 * MILLISECOND)

_Static_assert(TRANSFER_BYTES <= WORKSPACE_OUTPUT_BYTES, "a transfer must fit in a workspace");

/* A counter that grows with every transfer and launch on the card, to detect other traffic. */
static uint64_t work_done(const struct job *job, unsigned card)
{
    struct device_stats stats = device_card_stats(job->device, card);
    return stats.bytes_to_device + stats.bytes_from_device + stats.kernel_launches;
}

/* Returns the speed of the fastest of a few transfers, or all zeros if one fails. */
static struct link_limit measure(struct job *job, struct workspace *workspace,
                                 enum link_direction direction)
{
    uint64_t best = UINT64_MAX, deadline = clock_now() + MEASURING_TIME;
    unsigned quiet = 0;
    for (unsigned tries = 0; tries < TRIES || (quiet < TRIES && clock_now() < deadline); tries++) {
        device_drain(job->device);
        uint64_t work = work_done(job, workspace->card), started = clock_now();
        (direction == LINK_TO_DEVICE ? workspace_send_output : workspace_fetch)(workspace,
                                                                                TRANSFER_BYTES);
        if (workspace_wait(workspace))
            return (struct link_limit){0};
        best = clamp_u64(clock_now() - started, 1, best);
        quiet += work_done(job, workspace->card) - work == TRANSFER_BYTES;
    }
    return (struct link_limit){TRANSFER_BYTES * SECOND / best, .disturbed = !quiet};
}

int link_measure_once(struct link_meter *meter, struct job *job)
{
    if (!store_usage(job->store).residency.limit_bytes || atomic_exchange(&meter->started, true))
        return 0;
    struct workspace *workspace;
    int status = workspace_acquire(job, &workspace);
    if (status) {
        meter->started = false;
        return status;
    }
    workspace_allow_moves(job, workspace);
    for (unsigned card = 0; card < device_card_count(job->device); card++) {
        workspace_use_card(workspace, card);
        for (enum link_direction way = 0; way < LINK_DIRECTIONS; way++)
            meter->limits[card][way] = measure(job, workspace, way);
    }
    workspace_release(job, workspace);
    meter->measured = true;
    return 0;
}
