/* Points in time as people read them. */
#pragma once

#include <stdint.h>

struct age_text {
    char text[32];
};

/* Turns seconds since 1970 into the likes of "5m ago", rounded down. 0 gives "never". */
struct age_text age_format(uint64_t unix_time);
