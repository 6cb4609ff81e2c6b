/* What the files of the store's consistency check share. */
#pragma once

#include "base/table.h"
#include "store/reduction.h"

struct store_check {
    struct store *store;
    struct buf *problems;
    bool out_of_memory;
    /* Unlimited, since the check must work when the volume's budget is spent. */
    struct budget budget;
    struct table nodes;
    uint32_t *references;              /* by handle */
    uint64_t *cells[DEVICE_MAX_CARDS]; /* by chunk: a bit for each KiB that a placement covers */
};

void check_problem(struct store_check *check, const char *format, ...) PRINTF_LIKE(2, 3);

/* Checks blobs, duplicates, the backlog and the savings, and marks the log's pages in `cells`. */
void check_reduction(struct store_check *check);

/* export/check.c. check_exports() returns the bytes that exports take. */
void check_exported_chunk(struct store_check *check, uint64_t name, uint64_t index,
                          uint32_t handle);
uint64_t check_exports(struct store_check *check);

/* residency/check.c */
void check_caches(struct store_check *check);
void check_spill(struct store_check *check);
