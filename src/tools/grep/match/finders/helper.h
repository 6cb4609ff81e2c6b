/*
 * The helper process does the matching that could crash, or take unbounded time or memory. It is
 * this same program, run with a caller's rights and with limits on its resources, and it dies with
 * the thread that started it.
 */
#pragma once

#include "os/child.h"
#include "tools/grep/match/program.h"

/*
 * Starts the helper. `decided` means that lines will come with `selected` already right, so that it
 * only finds spans. If this or helper_examine() fails, no helper is left running.
 */
int helper_start(struct child *helper, struct program *program, const struct caller *caller,
                 bool decided, struct error *error);

/* As finder_examine(), for each line. */
int helper_examine(struct child *helper, struct program *program, struct match_line *lines,
                   size_t count, struct buf *spans, struct error *error);

void helper_stop(struct child *helper);

/* The protocol with the helper, on a socket that is its standard input. */

#define HELPER_ARGUMENT "--match-helper"

/* Sent first, followed by the groups and then the patterns. Answered with a struct helper_reply. */
struct helper_setup {
    pid_t parent;
    uid_t uid;
    gid_t gid;
    uint32_t group_count, pattern_bytes, syntax;
    bool invert, ignore_case, words, whole_lines, utf8, nul_ends_lines, want_spans, decided;
    char line_end, unused[3];
};

/* Followed by a struct helper_line for each line, and then their text. */
struct helper_batch {
    uint64_t line_count, text_bytes;
};

struct helper_line {
    uint32_t size; /* its bytes, or in a reply its spans */
    uint32_t selected;
};

/*
 * A successful reply to a batch is followed by a struct helper_line for each line, and the spans.
 */
struct helper_reply {
    int status;
    struct error error;
};
