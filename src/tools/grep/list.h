/*
 * The lister turns the hits of a window (see scan.h) into the positions of its selected lines. It
 * runs a kernel over a batch of hits at a time.
 */
#pragma once

#include "tools/grep/match/matcher.h"
#include "tools/grep/scan.h"

struct line {
    const struct store_file *file;
    /* Offsets in the file; `end` is that of the line end, which is not included. */
    uint64_t start, end;
    uint64_t number;  /* from 1; only if the scan counts lines */
    uint64_t repeats; /* how many more empty lines follow, if this one is empty and in a hole */
    uint32_t part;    /* the index of the window's part */

    /* The lister leaves these zero. */
    uint32_t range; /* the index of the fetched range that holds `text` */
    const char *text;
    const struct match_span *spans;
    uint32_t span_count;
    bool rejected; /* the matcher has found that it was only a candidate */
};

/* `spans` is the array that matcher_examine() gave with the result. */
static inline void line_take_result(struct line *line, const struct match_line *result,
                                    const struct buf *spans)
{
    line->rejected = !result->selected;
    line->span_count = (uint32_t)result->span_count;
    if (line->span_count)
        line->spans = BUF_ITEMS(spans, struct match_span) + result->first_span;
}

/* Set `scan` and leave the rest zero. */
struct lister {
    const struct scan *scan;
    size_t hit;        /* the index of the current hit */
    uint32_t taken;    /* how many of its selected lines have been returned */
    size_t batch_end;  /* the first hit that `bodies` does not cover */
    struct buf bodies; /* of struct grep_line */
    size_t first_body; /* the index in `bodies` of the current hit's first line */
};

/* Starts on the scan's new window. */
void lister_restart(struct lister *lister);
void lister_free(struct lister *lister);

/*
 * Sets `*line` to the next selected line in part `first_part` or a later one. Returns 1, or 0 after
 * the window's last line, or a negative errno.
 */
int lister_next(struct lister *lister, uint32_t first_part, struct line *line);
