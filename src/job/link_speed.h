/* How fast each card's link is. It is measured when first asked for, so mounting pays nothing. */
#pragma once

#include "job/job.h"
#include "proto/link.h"

/* All zeros at first. */
struct link_meter {
    atomic_bool started, measured;
    struct link_limit limits[DEVICE_MAX_CARDS][LINK_DIRECTIONS]; /* to be read once `measured` */
};

/* Measures in a workspace, unless another job has or is at it. Fails only if the job is stopped. */
int link_measure_once(struct link_meter *meter, struct job *job);
