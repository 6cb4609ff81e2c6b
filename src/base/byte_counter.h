/* A sum of sizes, kept exactly and also in a form that hides each single size. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

/*
 * Rounding only a sum hides nothing: a user who may write can add to it until it moves, and so
 * measure it to the byte. So each size is rounded up before it is added.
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
