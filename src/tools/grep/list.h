/* Turning the hits of a window into the places of its selected lines, a batch at a time. */
#pragma once

#include "tools/grep/match/matcher.h"
#include "tools/grep/scan.h"

struct line {
    const struct store_file *file;
    uint64_t start, end; /* without the line end */
    uint64_t number;     /* from 1; only if the scan counts lines */
    uint64_t repeats;    /* more lines that follow, if this one and they are empty */
    uint32_t part;       /* of the window */

    /* The lister leaves these zero. */
    const char *text;
    const struct match_span *spans;
    size_t span_count;
};

/* Set `scan` and leave the rest zero. */
struct lister {
    const struct scan *scan;
    size_t hit;        /* the one at hand */
    uint32_t taken;    /* of its selected lines */
    size_t batch_end;  /* the first hit that `bodies` does not cover */
    struct buf bodies; /* of struct grep_line */
    size_t first_body; /* of the hit at hand */
};

/* Starts on the scan's new window. */
void lister_restart(struct lister *lister);
void lister_free(struct lister *lister);

/*
 * Returns 1 and the next line of `first_part` or a later one, 0 after the window's last, or a
 * negative errno.
 */
int lister_next(struct lister *lister, uint32_t first_part, struct line *line);
