/*
 * A sum of sizes, kept in two forms: exact, and coarse. The coarse form may be shown to users who
 * must not learn the exact sizes of other users' files and requests.
 */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

/*
 * Rounds one size up before it is added to a coarse sum. Rounding only the sum would hide nothing:
 * a user who may write could add to it until the rounded value moves, and so measure it to the
 * byte.
 */
static inline uint64_t coarse_size(uint64_t bytes)
{
    return round_up(bytes, KIB);
}

struct byte_counter {
    _Atomic uint64_t exact, coarse;
};

static inline void byte_counter_add(struct byte_counter *counter, uint64_t bytes)
{
    atomic_fetch_add_explicit(&counter->exact, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&counter->coarse, coarse_size(bytes), memory_order_relaxed);
}
