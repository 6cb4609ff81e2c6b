/* Process-wide counts of filesystem requests. Each thread counts in a cache line of its own. */
#pragma once

#include "base/base.h"

enum tally_kind {
    TALLY_READ,
    TALLY_WRITE,
    TALLY_OTHER,
    TALLY_KINDS,
};

void tally_add(enum tally_kind kind);
uint64_t tally_sum(enum tally_kind kind);
