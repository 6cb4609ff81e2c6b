/* Fetching the lines that a scan found, and little else, in bounded memory, and examining them. */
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

    /* A line that did not fit in it. */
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
