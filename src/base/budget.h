/* A cap on the host memory that a volume's metadata may take. Safe from any thread. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

struct budget {
    _Atomic uint64_t limit, used;
    atomic_bool doubled; /* for the time being, budget_alloc() is budget_alloc_over_limit() */
    atomic_bool warns;   /* in the log, when it refuses */
    _Atomic uint64_t next_warning;
};

/* Zeroed memory, or NULL when the budget or the host has no more. */
void *budget_alloc(struct budget *budget, size_t size);

/* The same, but up to twice the limit: for steps on the way to freeing memory. */
void *budget_alloc_over_limit(struct budget *budget, size_t size);

/* `size` is the size that was asked for. NULL is allowed. */
void budget_free(struct budget *budget, void *memory, size_t size);
