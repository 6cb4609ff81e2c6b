#include "base/tally.h"

#include <stdatomic.h>

#define SLOTS 32 /* further threads share slots, which is slower but still exact */

static struct slot {
    _Alignas(64) _Atomic uint64_t counts[TALLY_KINDS];
} slots[SLOTS];

void tally_add(enum tally_kind kind)
{
    static _Atomic unsigned threads;
    static _Thread_local struct slot *own;
    if (!own)
        own = &slots[threads++ % SLOTS];
    atomic_fetch_add_explicit(&own->counts[kind], 1, memory_order_relaxed);
}

uint64_t tally_sum(enum tally_kind kind)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < SLOTS; i++)
        sum += slots[i].counts[kind];
    return sum;
}

static struct run_copies run_copies;

void tally_add_run_copy(uint64_t on_device, uint64_t from_host)
{
    byte_counter_add(&run_copies.on_device, on_device);
    byte_counter_add(&run_copies.from_host, from_host);
}

const struct run_copies *tally_run_copies(void)
{
    return &run_copies;
}
