/* How far some work has come. */
#pragma once

#include <stdint.h>

struct ctl_progress {
    uint64_t done_bytes, total_bytes;
};
