/*
 * Measures the speed of each card's link to the host: on first use, so that mounting is not slowed.
 */
#pragma once

#include "job/job.h"

enum link_direction {
    LINK_TO_DEVICE,
    LINK_FROM_DEVICE,
    LINK_DIRECTIONS,
};

struct link_limit {
    uint64_t bytes_per_second; /* 0 if it is not known */
    bool disturbed;            /* measured among other work, so the true limit may be higher */
};

/* A meter starts as all zeros. */
struct link_meter {
    atomic_bool started, measured;
    struct link_limit limits[DEVICE_MAX_CARDS][LINK_DIRECTIONS]; /* valid once `measured` is set */
};

/*
 * Takes the measurement in a workspace, unless another job has already started to. Fails only if
 * the job is stopped. It is put off while the volume has given up its scratch.
 */
int link_measure_once(struct link_meter *meter, struct job *job);
