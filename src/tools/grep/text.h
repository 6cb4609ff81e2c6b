/*
 * The fetcher reads the lines that a scan found to the host, a batch at a time and in bounded
 * memory. Where needed, the matcher then examines them, to confirm them or to find their matches.
 */
#pragma once

#include "tools/grep/list.h"
#include "tools/grep/reader.h"

/* Set `lister.scan`, `reader` and `matcher`, and leave the rest zero. */
struct fetcher {
    struct lister lister;
    struct reader *reader;
    struct matcher *matcher; /* NULL if lines need no examining */

    /* The batch at hand. */
    char *text;
    struct buf lines;   /* of struct line */
    struct buf results; /* of struct match_line */
    struct buf spans;
    size_t next;

    /* If `pending`, `line` did not fit in this batch, and starts the next. */
    bool pending;
    struct line line;
};

/* Starts on the scan's new window. */
void fetcher_restart(struct fetcher *fetcher);
void fetcher_free(struct fetcher *fetcher);

/*
 * Gives the next selected line of a part, or NULL after its last. What is left of earlier parts is
 * passed over. The line lasts until the next call; it has no `text` if it is very long.
 */
int fetcher_next(struct fetcher *fetcher, uint32_t part, const struct line **line);

/*
 * Examines one line that has no `text`. Its spans are kept in `spans`. Returns 1 if it is selected,
 * 0 if not, or a negative errno.
 */
int line_examine(struct line *line, struct matcher *matcher, struct reader *reader,
                 struct buf *spans);
