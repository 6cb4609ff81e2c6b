/* What the two halves of the check share. */
#pragma once

#include "base/table.h"
#include "store/reduction.h"

struct store_check {
    struct store *store;
    struct buf *problems;
    bool out_of_memory;
    struct budget budget; /* unlimited: the check must work on a volume whose own is spent */
    struct table nodes;
    uint32_t *references;              /* by handle */
    uint64_t *cells[DEVICE_MAX_CARDS]; /* by chunk: a bit for each KiB that a placement covers */
};

void check_problem(struct store_check *check, const char *format, ...) PRINTF_LIKE(2, 3);

/* Checks blobs, duplicates, the backlog and the savings, and marks the log's pages in `cells`. */
void check_reduction(struct store_check *check);
