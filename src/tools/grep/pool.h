/*
 * The pool does the work on a batch of fetched lines that needs no order. It cuts the batch into
 * slices, and for each has the matcher examine the lines and then drafts their output. A large
 * batch gets several threads, which work while the job's thread fetches and prints other batches.
 * Only the job's thread may call the functions here.
 */
#pragma once

#include "tools/grep/print.h"

#define POOL_THREADS 8 /* of one search, besides the job's own */
#define POOL_SLICES 32U
#define POOL_SLICE_LINES 256U

struct slice {
    struct buf spans; /* what the spans of its lines point into */
    bool drafted;     /* if not, its lines must be printed one by one */
    struct grep_draft draft;
};

/* The slices of one batch. All zeros is empty. */
struct slices {
    size_t lines_each;
    struct slice items[POOL_SLICES];
};

void slices_free(struct slices *slices);

struct line_pool;

/*
 * `matcher` is NULL if lines need no examining, and `drafts` says whether grep_print_draft() may be
 * used. The scan and the matcher must outlast the pool. Returns NULL without memory.
 */
struct line_pool *line_pool_create(const struct scan *scan, struct matcher *matcher, bool drafts);

/* Abandons the batch at hand. NULL is allowed. */
void line_pool_free(struct line_pool *pool);

/*
 * Starts on at most POOL_SLICES * POOL_SLICE_LINES lines of the scan's window, which all have
 * `text`. Leave them and the window alone until one of the two functions below has returned.
 */
void line_pool_start(struct line_pool *pool, struct line *lines, size_t count,
                     struct slices *slices);

/* Helps until each line has its `rejected` and its spans. Fails as matcher_examine() does. */
int line_pool_finish(struct line_pool *pool, struct error *error);

/* Waits only for the slices that threads are working on, if any. */
void line_pool_abandon(struct line_pool *pool);
