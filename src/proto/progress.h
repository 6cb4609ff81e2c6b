/* The progress of a job, as the daemon reports it and clients show it. */
#pragma once

#include <stdint.h>

struct ctl_progress {
    uint64_t done_bytes, total_bytes;
};
