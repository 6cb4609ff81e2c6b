/*
 * A finder locates the matches within one line, on the host. It has one of four engines: a DFA, a
 * trie, the C library's regular expressions, or PCRE2.
 */
#pragma once

#include "tools/grep/match/program.h"

/* Each engine's structure starts with this. Failures are as for program_prepare(). */
struct finder {
    const struct finder_ops *ops;
    struct program *program;
    const char *text;
    size_t length;

    /*
     * The C library's engine may compile the patterns as several parts, which are searched one by
     * one. These are the current part, and the number of parts less one.
     */
    size_t part, more_parts;

    struct error failure; /* the reason for a failure, if the engine has words of its own */
};

struct finder_ops {
    /* Prepares for a new line. May be NULL. */
    int (*begin)(struct finder *finder);

    /*
     * Finds the leftmost, and then longest, match that starts at `from` or later; PCRE2 finds the
     * leftmost and then first. Returns 1, or 0 if there is none. It may skip starts that -w or -x
     * rule out.
     */
    int (*find)(struct finder *finder, size_t from, struct match_span *span);

    /*
     * For -w: shortens the match just found to the longest that ends by `limit`. Returns 1, or 0 if
     * there is none.
     */
    int (*shorten)(struct finder *finder, size_t limit, struct match_span *span);

    void (*release)(struct finder *finder);
    bool is_library;
};

/* Our own engines. Call finder_free() whether or not these fail. */
int finder_open_dfa(struct program *program, struct finder **out);
int finder_open_trie(struct program *program, struct finder **out);

/* The C library's engine and PCRE2, which may crash or never end. Only the helper may use them. */
int finder_open_library(struct program *program, struct finder **out, struct error *error);
int finder_open_perl(struct program *program, struct finder **out, struct error *error);

/* Opens whichever of our own engines suits the program. */
int finder_open(struct program *program, struct finder **out);

/* NULL is allowed. */
void finder_free(struct finder *finder);

/*
 * Fills in a line's results, and adds its spans if the program wants them. `decided` means that
 * `line->selected` is already right. Fails with -EOVERFLOW past MATCHER_MAX_SPANS.
 */
int finder_examine(struct finder *finder, struct match_line *line, bool decided, struct buf *spans);
