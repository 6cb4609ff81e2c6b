/* Process-wide counts of filesystem requests. Each thread counts in a cache line of its own. */
#pragma once

#include "base/base.h"
#include "base/byte_counter.h"

enum tally_kind {
    TALLY_READ,
    TALLY_WRITE,
    TALLY_OTHER,
    TALLY_KINDS,
};

void tally_add(enum tally_kind kind);
uint64_t tally_sum(enum tally_kind kind);

/* The bytes that programs under `vramctl run` have copied to a GPU from mappings of files. */
struct run_copies {
    struct byte_counter on_device, from_host;
};

void tally_add_run_copy(uint64_t on_device, uint64_t from_host);
const struct run_copies *tally_run_copies(void);
