/* Running a line automaton over a job's files, a window at a time. */
#pragma once

#include "jobs/lane.h"
#include "jobs/window.h"
#include "match/automaton.h"

/* What one part of the window holds. */
struct scan_result {
    uint64_t selected; /* lines of the file that end in this part or before it */
    uint64_t listed;   /* lines of this part that are among the hits */
    bool binary;       /* a NUL was seen in the file; certain for a part with selected lines, if
                          hits are wanted */
};

/* A tile in which selected lines end. A last line that has no newline gets a hit of its own. */
struct scan_hit {
    const struct store_file *file;
    uint64_t chunk;
    uint64_t head_start, head_end; /* of the first line that ends here, without its line end */
    uint64_t head_number;          /* from 1; only if lines are counted */
    uint32_t body_selected;
    bool head_selected;
};

struct scan_settings {
    const struct automaton *automaton;
    bool want_hits; /* of the files that are not binary */
    bool count_lines;
    bool text; /* no file is binary */
};

/* How far the file that the window ends in has been read. */
struct scan_progress {
    uint32_t state;
    uint64_t line_start;
    uint64_t lines, selected;
    bool binary;
    bool probed; /* the rest has been searched for a NUL */
};

struct scan {
    struct scan_settings settings;
    struct window window;
    struct buf results; /* of struct scan_result: one for each part of the window */
    struct buf hits;    /* of struct scan_hit, in order */
    struct scan_progress progress;
};

/* Waits for the kernels. Call scan_free() whether or not it succeeds. */
int scan_begin(struct scan *scan, struct job *job, struct scan_settings settings);
void scan_free(struct scan *scan);

/* Reads the next window; there must be one. */
int scan_next(struct scan *scan);

/* Queues the automaton and the lane's first `tile_count` tiles, and returns where they will be. */
struct grep_params scan_send(const struct scan *scan, struct lane *lane, uint32_t tile_count,
                             size_t output_bytes);
