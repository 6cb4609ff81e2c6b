/* Patterns, parsed as GNU grep reads them. */
#pragma once

#include "tools/grep/match/intern.h"
#include "tools/grep/match/matcher.h"
#include "tools/grep/match/syntax/charset.h"

#define PATTERN_MAX_BYTES (16 * MIB)
#define PATTERN_MAX_NODES (1U << 22)
#define PATTERN_MAX_DEPTH 250 /* of groups and repetitions inside each other */
#define REPEAT_MAX 32767
#define REPEAT_ENDLESS UINT16_MAX

/* The kinds of character that assertions such as ^ and \b tell apart. */
enum char_kind {
    KIND_EDGE, /* none: the line starts or ends here */
    KIND_OTHER,
    KIND_STRAY_LETTER, /* a stray byte that is a letter in Latin-1: a word to \b, but not to -w */
    KIND_WORD,
    KIND_COUNT,
};

/* An assertion is a mask of the pairs of kinds between which it holds. */
#define KIND_PAIR(before, after) (1U << ((before)*KIND_COUNT + (after)))
#define BEFORE_IS(kind) (0xfU << (kind)*KIND_COUNT)
#define AFTER_IS(kind) (0x1111U << (kind))

enum node_type {
    NODE_SET,      /* `value` is the set's number in `sets` */
    NODE_ASSERT,   /* `value` is the mask */
    NODE_ANYTHING, /* stands for what no automaton can match, such as a back-reference */
    NODE_SEQUENCE,
    NODE_CHOICE,
    NODE_REPEAT,
};

#define NO_NODE 0U

struct node {
    uint32_t value;          /* for a sequence, choice or repeat, the first child */
    uint32_t previous, next; /* siblings; the first one's `previous` is the last */
    uint16_t min, max;
    uint8_t type, depth;
};

struct pattern {
    bool utf8;  /* false also where reading bytes gives the same answers */
    bool plain; /* all patterns are plain strings */
    /* With -w: GNU grep would use its string matcher, whose rules for words differ. */
    bool as_strings;
    bool asks_for_words;

    /*
     * GNU grep has two matchers, its own and the C library's, which read some corners of the syntax
     * differently. It uses the library to find all spans, and to select lines where its own cannot.
     * These say for which of the two our tree would not give the same result, so that the library
     * must be run here too.
     */
    bool library_selects, library_finds;
    /* The library may match lines that the tree does not, so the tree cannot serve as a filter. */
    bool library_finds_more;

    /*
     * For -P the library is PCRE2, which may also have to say whether the pattern is valid. That is
     * the first `perl_bytes` of the patterns.
     */
    bool library_checks;
    size_t perl_bytes;

    /* Many plain strings, each followed by a newline and with no escapes; then there is no tree. */
    struct buf strings;

    struct buf nodes;
    uint32_t root;
    struct intern sets; /* of struct char_range, sorted */
};

/* `warnings` may be NULL. Fails as matcher_create() does. Call pattern_free() either way. */
int pattern_parse(struct pattern *pattern, const struct matcher_spec *spec, struct buf *warnings,
                  struct error *error);

void pattern_free(struct pattern *pattern);

static inline struct node *pattern_node(const struct pattern *pattern, uint32_t index)
{
    return &BUF_ITEMS(&pattern->nodes, struct node)[index];
}

/* Sorts a set, and returns its number in `sets` or -ENOMEM. Frees the set. */
int pattern_add_set(struct pattern *pattern, struct buf *set);

/* Like pattern_add_set(), for the set that one literal character of a pattern matches. */
int pattern_add_char(struct pattern *pattern, uint32_t code, bool ignore_case);

/* Names the limits on an expression's size, and returns -E2BIG. */
int pattern_too_large(struct error *error);
