/* A cap on the host memory that a volume's metadata may take. Safe from any thread. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

struct budget {
    _Atomic uint64_t limit, used;
    atomic_bool doubled; /* while set, budget_alloc() acts as budget_alloc_over_limit() */
    atomic_bool warns;   /* whether a refused allocation is logged */
    _Atomic uint64_t next_warning;
};

/* Returns zeroed memory, or NULL if the budget is spent or the host is out of memory. */
void *budget_alloc(struct budget *budget, size_t size);

/*
 * Like budget_alloc(), but may use up to twice the limit. It is for allocations that are needed in
 * order to free memory, and so must work on a spent budget.
 */
void *budget_alloc_over_limit(struct budget *budget, size_t size);

/* `size` must be the size that was allocated. `memory` may be NULL. */
void budget_free(struct budget *budget, void *memory, size_t size);
