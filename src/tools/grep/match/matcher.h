/*
 * grep's patterns, with GNU grep's meaning, compiled for the device where that is possible and for
 * a helper process where it is not. One thread at a time may use a matcher.
 */
#pragma once

#include "base/buf.h"
#include "base/caller.h"
#include "base/log.h"
#include "tools/grep/match/automaton.h"

enum match_syntax {
    MATCH_BASIC,
    MATCH_EXTENDED,
    MATCH_FIXED,
};

struct matcher_spec {
    const char *patterns; /* each followed by a newline; with none, nothing matches */
    size_t length;
    enum match_syntax syntax;
    bool invert; /* select the lines that match none */
    bool ignore_case, words, whole_lines;
    bool utf8;           /* else the C locale */
    char line_end;       /* a newline, or NUL for -z */
    bool nul_ends_lines; /* as well */
    bool want_spans;

    /* Whose rights a helper process gets. */
    const struct caller *caller;

    /* Asked every few milliseconds during long work, which gives up with its negative result. */
    int (*stopped)(void *context);
    void *context;
};

struct matcher;

/*
 * The first call of main() in any program that examines lines. It returns, unless this process was
 * started as a matcher's helper.
 */
void matcher_helper_main(int argc, char *argv[]);

/*
 * Parses the patterns, which is quick, and copies what it needs of `spec`. Gives -EINVAL, with GNU
 * grep's words, for a bad pattern, and -E2BIG past a limit. Each of GNU grep's warnings is added to
 * `warnings` as a line.
 */
int matcher_create(const struct matcher_spec *spec, struct matcher **out, struct buf *warnings,
                   struct error *error);

/* Does the slow part; needed once before the functions below. */
int matcher_build(struct matcher *matcher, struct error *error);

/* Also kills its helper. NULL is allowed. */
void matcher_free(struct matcher *matcher);

/*
 * What to run on the device; never NULL. Unless `*exact`, the lines that it selects are only
 * candidates (at worst all lines), and matcher_examine() decides.
 */
const struct automaton *matcher_automaton(const struct matcher *matcher, bool *exact);

/* The longest line that matcher_examine() takes; past it, -E2BIG. */
#define MATCHER_LINE_BYTES (256 * MIB)

/* The most spans of one batch; likewise. */
#define MATCHER_MAX_SPANS (1U << 26)

struct match_span {
    uint32_t start, end;
};

struct match_line {
    const char *text; /* without its line end */
    size_t length;

    /* Results. With `want_spans`: the non-empty matches that -o would print, whatever `invert`. */
    bool selected;
    size_t first_span, span_count;
};

/*
 * Decides a batch of whole lines on the processor, and sets `spans` to an array of struct
 * match_span. A helper that dies or runs into a limit gives a negative errno and the reason.
 */
int matcher_examine(struct matcher *matcher, struct match_line *lines, size_t count,
                    struct buf *spans, struct error *error);
