/*
 * What the files that parse Perl patterns (-P) share. PCRE2 defines their meaning, and only the
 * helper process runs it. So this parser never calls a pattern bad. It makes one of three trees:
 *
 *   exact   for a pattern that is surely valid, and that an automaton can match
 *   looser  one that matches at least the lines that the pattern does
 *   none    if it meets anything that it does not know; then every line is a candidate
 */
#pragma once

#include "tools/grep/match/syntax/parser.h"

struct perl_modes {
    bool caseless, dot_all, multiline;
};

struct perl_parser {
    struct parser *parser;
    struct perl_modes modes;
    bool quoting; /* inside \Q...\E */
    bool looser, lazy;
    struct intern names; /* of groups, as hashes */
    uint64_t code_bytes; /* more than PCRE2 needs for the compiled pattern */
};

/* The parser's status once it has met what it does not know. */
#define PERL_UNKNOWN 1

static inline uint32_t perl_give_up(struct perl_parser *perl)
{
    if (!perl->parser->status)
        perl->parser->status = PERL_UNKNOWN;
    return NO_NODE;
}

/* The next byte, or -1 at the end. */
static inline int perl_peek(const struct perl_parser *perl)
{
    const struct parser *parser = perl->parser;
    return parser->at < parser->length ? (uint8_t)parser->text[parser->at] : -1;
}

/* Takes the next byte if it is in `list`, and returns it or 0. */
char perl_take_any(struct perl_parser *perl, const char *list);

/* In perl_sets.c. Each of these reads something that matches one character. */
uint32_t perl_literal(struct perl_parser *perl);
uint32_t perl_escape(struct perl_parser *perl);  /* after the backslash */
uint32_t perl_bracket(struct perl_parser *perl); /* after the '[' */

/* The node for a dot. */
uint32_t perl_any_char(struct perl_parser *perl, bool newline_too);

/* In perl_tree.c: the mask of the assertion that holds where the node matches the empty string. */
uint32_t perl_empty_mask(const struct pattern *pattern, uint32_t index);

/*
 * Whether the match that backtracking finds first is surely the longest, if all repetitions are
 * greedy.
 */
bool perl_first_is_longest(const struct pattern *pattern);
