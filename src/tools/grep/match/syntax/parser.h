/*
 * What the files that parse patterns share. "The library" is the C library's matcher; see
 * pattern.h.
 */
#pragma once

#include "tools/grep/match/syntax/pattern.h"

struct parser {
    struct pattern *pattern;
    const struct matcher_spec *spec;
    struct buf *warnings; /* or NULL */
    struct error *error;
    int status;             /* the first failure, after which all steps do nothing */
    const char *late_error; /* GNU grep reports it only if it finds no other in any pattern */

    const char *text; /* the current pattern */
    size_t length, at;
    bool last; /* it is the last of the patterns */

    unsigned depth, groups;
    unsigned closed_groups; /* a bit for each group that a back-reference may name here */
    unsigned unclosed;      /* groups whose end the library takes for a literal */
    bool nothing_before;    /* this branch has had nothing but assertions so far */

    bool brace_skipped; /* the library passes over the next literal */

    bool beyond_own;       /* GNU grep's own matcher would leave selection to the library */
    struct intern chars;   /* the literal characters seen so far */
    struct buf their_sets; /* for each of `chars`, the number of its set, as an int */
};

/* Records a bad pattern, unless there was a failure before. Returns NO_NODE. */
uint32_t parser_fail(struct parser *parser, const char *message);

/* Adds one of GNU grep's warnings, unless there are very many. */
void parser_warn(struct parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);

/* After a backslash that is no operator: warns unless the next character needs one. */
void parser_check_backslash(struct parser *parser);

/* Takes `text` if it comes next. */
bool parser_take(struct parser *parser, const char *text);

/* These return NO_NODE on failure. */
uint32_t parser_node(struct parser *parser, enum node_type type, uint32_t value);
uint32_t parser_set_node(struct parser *parser, struct buf *set); /* frees the set */
/* A NODE_ANYTHING, for what only the library can match. */
uint32_t parser_library_node(struct parser *parser);
void parser_too_deep(struct parser *parser);
void parser_append(struct parser *parser, uint32_t parent, uint32_t child);

/* Reads one pattern, in parse.c. */
uint32_t parse_pattern(struct parser *parser);

/* Reads a Perl pattern into the root, and says what PCRE2 is needed for, in perl_parse.c. */
void parse_perl(struct parser *parser);

/* Reads what follows a '[', in parse_bracket.c. */
uint32_t parse_bracket(struct parser *parser);

/* Reads the operators after an atom, which may be NO_NODE, in parse_repeat.c. */
uint32_t parse_repeats(struct parser *parser, uint32_t atom);
