/*
 * The helper process: this program again, with a caller's rights and limits on its resources. It
 * does the matching that could crash or take without bound, and dies with the thread that started
 * it.
 */
#pragma once

#include "base/child.h"
#include "tools/grep/match/program.h"

/* `decided`: the helper will only be asked for spans. After any failure below there is no helper.
 */
int helper_start(struct child *helper, struct program *program, const struct caller *caller,
                 bool decided, struct error *error);

/* As finder_examine(), for each line. */
int helper_examine(struct child *helper, struct program *program, struct match_line *lines,
                   size_t count, struct buf *spans, struct error *error);

void helper_stop(struct child *helper);

/* What the two say to each other, on the helper's standard input. */

#define HELPER_ARGUMENT "--match-helper"

/* Followed by the groups and then the patterns. Answered with a struct helper_reply. */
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

/* Unless it tells of a failure: followed by a struct helper_line for each, and then the spans. */
struct helper_reply {
    int status;
    struct error error;
};
