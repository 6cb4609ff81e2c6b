/*
 * Runs the automaton over a job's files on the device, a window at a time.
 *
 * The kernels see a tile as a head (up to and including its first line end), a body of whole lines,
 * and a tail. The head ends a line that began in an earlier tile. See cl/grep/grep_abi.h.
 */
#pragma once

#include "grep/grep_abi.h"
#include "job/window.h"
#include "job/workspace.h"
#include "tools/grep/match/automata/automaton.h"

/* What one part of the window holds. */
struct scan_result {
    uint64_t selected; /* the file's selected lines that end in this part or before it */
    bool binary;       /* a NUL was seen in the file */
    bool has_hits;
};

/*
 * A hit is a tile in which selected lines end. A last line that has no line end gets a hit of its
 * own, and so do the empty lines in a long hole.
 */
struct scan_hit {
    uint32_t part;
    uint64_t chunk;
    uint64_t head_start, head_end; /* of the first line that ends here, without its line end */
    uint64_t head_number;          /* from 1; only if lines are counted */
    uint64_t head_repeats;         /* empty lines that follow an empty head, if it is in a hole */
    uint32_t body_selected;        /* the number of selected lines in the body */
    bool head_selected;
};

struct scan_settings {
    const struct automaton *automaton;
    char line_end;
    uint64_t hit_limit; /* record hits for up to this many selected lines of each file */
    bool binary_hits;   /* record hits in binary files too */
    bool count_lines;
    bool nul_means_binary;
    bool probe; /* read ahead, so that `binary` is certain once a file has a selected line */
};

/* How far the file that the window ends in has been read. */
struct scan_progress {
    uint64_t state;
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

/* The kernels for the form of the scan's automaton. */
struct scan_kernels {
    const struct kernel *bodies, *heads, *list;
};
struct scan_kernels scan_kernels(const struct scan *scan);

/* Waits until the kernels are ready. Call scan_free() whether or not this succeeds. */
int scan_begin(struct scan *scan, struct job *job, struct scan_settings settings);
void scan_free(struct scan *scan);

/* Scans the next window, and fills `results` and `hits`. Call it only while window_more(). */
int scan_next(struct scan *scan);

/*
 * Queues the upload of the automaton, and of the workspace's tiles from `first` up to `end`.
 * Returns the parameters for a launch over the tiles from 0 up to `end`.
 */
struct grep_params scan_send(const struct scan *scan, struct workspace *workspace, uint32_t first,
                             uint32_t end, size_t output_bytes);
