/*
 * The fetcher reads the lines that a scan found to the host, a batch at a time and in bounded
 * memory. Where needed, its pool then confirms them, finds their matches or drafts their output.
 */
#pragma once

#include "tools/grep/pool.h"

/* Lines on the host. One that is too long for `text` makes a batch on its own, and is not read. */
struct text_batch {
    char *text;
    struct line *lines;
    struct reader_range *ranges; /* the parts of files that `text` holds */
    size_t count, range_count;
    struct slices slices;
};

/* Set `lister.scan` and the next six fields, and leave the rest zero. */
struct fetcher {
    struct lister lister;
    struct reader *reader;
    struct matcher *matcher; /* NULL if lines need no examining */
    uint64_t before, after;  /* lines of context that will be asked of the reader */
    bool drafts;             /* see grep_can_draft() */
    bool reads_ahead;        /* let the pool work on the next batch while this one is taken */

    struct line_pool *pool;
    struct text_batch batches[2];
    unsigned current;  /* the index of the batch at hand */
    bool ahead;        /* the other batch has been fetched, and the pool has it */
    size_t next;       /* the index of the next line in the batch at hand */
    size_t next_slice; /* the index of the first slice that starts at `next` or later */
    struct buf spans;  /* of a line that has no text */

    /* The guess at the length of a line of context, and the reader's misses when it was made. */
    uint64_t guess, misses;
    uint64_t batch_lines; /* the limit of the last batch */

    /* If `pending`, `line` did not fit in the last batch, and starts the next. */
    bool pending;
    struct line line;
};

/* Leaves the scan's window. Call it before the next is scanned. */
void fetcher_restart(struct fetcher *fetcher);
void fetcher_free(struct fetcher *fetcher);

/* One selected line, or the output for several. Both are NULL after a part's last line. */
struct fetched {
    const struct line *line; /* it has no `text` if it is very long */
    const struct grep_draft *draft;
};

/*
 * Gives what comes next in a part, which lasts until the next call. A draft is given only if it has
 * at most `most_drafted` lines. What is left of earlier parts is passed over.
 */
int fetcher_next(struct fetcher *fetcher, uint32_t part, uint64_t most_drafted,
                 struct fetched *out);

/*
 * Examines one line, which it gets from the reader. Its spans are kept in `spans`. Returns 1 if it
 * is selected, 0 if not, or a negative errno.
 */
int line_examine(struct line *line, struct matcher *matcher, struct reader *reader,
                 struct buf *spans);
