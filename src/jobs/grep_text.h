/* Fetching the bytes of the selected lines, and little else, in bounded memory. */
#pragma once

#include "jobs/grep_list.h"

/* A line, or a stretch of one that is too long for the buffer. No UTF-8 character is cut. */
struct piece {
    struct line line;
    const char *data;
    size_t length;
    bool first, last; /* of its line */
};

/* Set `lister.scan` and leave the rest zero. */
struct fetcher {
    struct lister lister;
    char *text;
    struct buf pieces; /* of struct piece: the batch that `text` holds */
    size_t next_piece;

    /* A line that did not fit in the batch before. */
    bool pending;
    struct line line;
    uint64_t position; /* of its first byte that has not been fetched */
};

/* Starts on the scan's new window. */
void fetcher_restart(struct fetcher *fetcher);
void fetcher_free(struct fetcher *fetcher);

/* The window must have another piece. It lasts until the next call. */
int fetcher_next(struct fetcher *fetcher, const struct piece **piece);
