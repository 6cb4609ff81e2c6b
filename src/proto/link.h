/* The speed of the link between the host and one card. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum link_direction {
    LINK_TO_DEVICE,
    LINK_FROM_DEVICE,
    LINK_DIRECTIONS,
};

struct link_limit {
    uint64_t bytes_per_second; /* 0 if it is not known */
    bool disturbed;            /* measured among other work, so the true limit may be higher */
};
