/*
 * A matcher holds grep's patterns, with GNU grep's meaning. It compiles them to an automaton for
 * the device, and matches on the host what an automaton cannot decide. Not thread-safe.
 *
 *   syntax/
 *     pattern.c, parse*.c  parse the patterns into a tree, or keep them as plain strings
 *     perl*.c              parse a Perl pattern, as far as an automaton can follow it
 *     charset.c            sets of characters
 *   automata/
 *     alphabet.c           divides the characters into classes
 *     nfa.c, dfa.c, table_dfa.c
 *                          from a tree to an automaton
 *     table_nfa.c          from a tree to a bit-parallel automaton, if the DFA is too large
 *     trie.c, table_trie.c from many plain strings to an automaton
 *     automaton.c, decoder.c, shrink.c
 *                          the automaton's tables
 *   program.c              drives those steps, and picks a looser automaton if one is too large
 *   finders/
 *     finder*.c            find the matches within a line, on the host
 *     prefix.c             a quick search for the places where a match may start
 *     helper*.c            run a finder in a process of its own, where it cannot harm the daemon
 */
#pragma once

#include "base/buf.h"
#include "base/caller.h"
#include "base/log.h"
#include "tools/grep/match/automata/automaton.h"

enum match_syntax {
    MATCH_BASIC,
    MATCH_EXTENDED,
    MATCH_FIXED,
    MATCH_PERL,
};

struct matcher_spec {
    const char *patterns; /* each followed by a newline; with none, nothing matches */
    size_t length;
    enum match_syntax syntax;
    bool invert; /* select the lines that match none */
    bool ignore_case, words, whole_lines;
    bool utf8;           /* if false, the C locale */
    char line_end;       /* a newline, or NUL for -z */
    bool nul_ends_lines; /* a NUL ends a line as well as `line_end` */
    bool want_spans;

    /* Whose rights a helper process gets. */
    const struct caller *caller;

    /*
     * Called every few milliseconds during long work, which gives up if it returns a negative
     * errno.
     */
    int (*stopped)(void *context);
    void *context;
};

struct matcher;

/*
 * Any program that examines lines must call this first in main(). It returns, unless this process
 * was started as a matcher's helper.
 */
void matcher_helper_main(int argc, char *argv[]);

/*
 * Parses the patterns, which is quick, and copies what it needs of `spec`. Gives -EINVAL, with GNU
 * grep's words, for a bad pattern, and -E2BIG past a limit. Each of GNU grep's warnings is added to
 * `warnings` as a line.
 */
int matcher_create(const struct matcher_spec *spec, struct matcher **out, struct buf *warnings,
                   struct error *error);

/*
 * Compiles the patterns, which may be slow. Call it once, before the functions below. Gives
 * -EINVAL, with PCRE2's words, for a bad Perl pattern.
 */
int matcher_build(struct matcher *matcher, struct error *error);

/*
 * Returns a matcher for another thread, which borrows the compiled patterns of this one and must be
 * freed first. NULL without memory.
 */
struct matcher *matcher_share(const struct matcher *matcher);

/* Also kills its helper. NULL is allowed. */
void matcher_free(struct matcher *matcher);

/*
 * Returns the automaton to run on the device; never NULL. If `*exact` is false, the lines that it
 * selects are only candidates (at worst all lines), and matcher_examine() decides.
 */
const struct automaton *matcher_automaton(const struct matcher *matcher, bool *exact);

/* The longest line that matcher_examine() takes; past it, -E2BIG. */
#define MATCHER_LINE_BYTES (256 * MIB)

/* The most spans that one call of matcher_examine() gives; past it, -E2BIG. */
#define MATCHER_MAX_SPANS (1U << 26)

/* One match, as byte offsets in its line. */
struct match_span {
    uint32_t start, end;
};

struct match_line {
    const char *text; /* without its line end */
    size_t length;
    bool scanned; /* the automaton is known to select it */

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
