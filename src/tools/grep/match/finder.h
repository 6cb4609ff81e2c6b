/* Finding where patterns match in a line, on the processor. */
#pragma once

#include "tools/grep/match/program.h"

/* Each engine's structure starts with this. Failures are as for program_prepare(). */
struct finder {
    const struct finder_ops *ops;
    struct program *program;
    const char *text;
    size_t length;

    /* The library may hold the patterns in several parts, which are searched one by one. */
    size_t part, more_parts;
};

struct finder_ops {
    /* For a new line. May be NULL. */
    int (*begin)(struct finder *finder);

    /*
     * The leftmost and then longest match that starts at `from` or later: 1, or 0 with none. It may
     * pass over starts that -w or -x rule out.
     */
    int (*find)(struct finder *finder, size_t from, struct match_span *span);

    /* With -w: cuts the match just found to the longest that ends by `limit`. 1, or 0 with none. */
    int (*shorten)(struct finder *finder, size_t limit, struct match_span *span);

    void (*release)(struct finder *finder);
    bool is_library;
};

/* Our own engines. Call finder_free() whether or not these fail. */
int finder_open_dfa(struct program *program, struct finder **out);
int finder_open_trie(struct program *program, struct finder **out);

/* The C library's, which may crash or never end. Only for the helper process. */
int finder_open_library(struct program *program, struct finder **out, struct error *error);

/* Whichever of our own suits the program. */
int finder_open(struct program *program, struct finder **out);

/* NULL is allowed. */
void finder_free(struct finder *finder);

/*
 * Fills in a line's results, and adds its spans if the program wants them. `decided`: `selected` is
 * right already. Gives -EOVERFLOW past MATCHER_MAX_SPANS.
 */
int finder_examine(struct finder *finder, struct match_line *line, bool decided, struct buf *spans);
