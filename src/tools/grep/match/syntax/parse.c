/*
 * Parses alternatives, groups and atoms. Where GNU grep's two matchers differ (see pattern.h), the
 * tree follows its own matcher, not the C library.
 */
#include <errno.h>
#include <string.h>

#include "tools/grep/match/syntax/parser.h"

#define WORD_BEFORE (BEFORE_IS(KIND_WORD) | BEFORE_IS(KIND_STRAY_LETTER))
#define WORD_AFTER (AFTER_IS(KIND_WORD) | AFTER_IS(KIND_STRAY_LETTER))

static const struct {
    const char *text;
    uint16_t mask;
    bool of_words;
} assertions[] = {
    {"\\`", BEFORE_IS(KIND_EDGE), false},    {"\\'", AFTER_IS(KIND_EDGE), false},
    {"\\<", ~WORD_BEFORE &WORD_AFTER, true}, {"\\>", WORD_BEFORE & ~WORD_AFTER, true},
    {"\\b", WORD_BEFORE ^ WORD_AFTER, true}, {"\\B", UINT16_MAX ^ WORD_BEFORE ^ WORD_AFTER, true},
};

static bool is_basic(const struct parser *parser)
{
    return parser->spec->syntax == MATCH_BASIC;
}

/* Takes an operator, given with the backslash that basic syntax needs. */
static bool take_operator(struct parser *parser, const char *basic)
{
    return parser_take(parser, basic + !is_basic(parser));
}

static bool operator_follows(struct parser *parser, const char *basic)
{
    size_t at = parser->at;
    bool follows = take_operator(parser, basic);
    parser->at = at;
    return follows;
}

static uint32_t parse_literal(struct parser *parser)
{
    struct pattern *pattern = parser->pattern;
    uint32_t code = char_next(parser->text, parser->length, &parser->at, pattern->utf8);
    if (code >= STRAY_BYTES) /* a stray byte may match inside a character */
        return parser_library_node(parser);
    int seen = intern_add(&parser->chars, &code, 1), set = -ENOMEM;
    if (seen >= 0 && (size_t)seen < BUF_COUNT(&parser->their_sets, int)) {
        set = BUF_ITEMS(&parser->their_sets, int)[seen];
    } else if (seen >= 0) {
        set = pattern_add_char(pattern, code, parser->spec->ignore_case);
        set = BUF_PUSH(&parser->their_sets, set) ? set : -ENOMEM;
    }
    return parser_node(parser, NODE_SET, (uint32_t)set);
}

/* Makes the node for \w, \W, \s or \S. */
static uint32_t class_node(struct parser *parser, char letter)
{
    bool utf8 = parser->pattern->utf8;
    struct buf set = {0};
    if (letter == 'w' || letter == 'W')
        charset_add_words(&set, utf8);
    else
        charset_add_class(&set, "space", utf8);
    if (letter == 'W' || letter == 'S')
        charset_negate(&set, utf8);
    parser->beyond_own |= utf8;
    return parser_set_node(parser, &set);
}

static uint32_t parse_escape(struct parser *parser)
{
    if (parser->at == parser->length)
        return parser_fail(parser, "Trailing backslash");
    char letter = parser->text[parser->at];
    if (letter >= '1' && letter <= '9') {
        parser->at++;
        return parser->closed_groups >> (letter - '0') & 1
                   ? parser_library_node(parser)
                   : parser_fail(parser, "Invalid back reference");
    }
    if (!letter || !strchr("wWsS", letter)) {
        parser_check_backslash(parser);
        return parse_literal(parser);
    }
    parser->at++;
    return class_node(parser, letter);
}

/* In basic syntax: whether the '$' just taken is an anchor rather than a literal. */
static bool dollar_is_anchor(struct parser *parser)
{
    if (parser->at == parser->length || operator_follows(parser, "\\)") ||
        operator_follows(parser, "\\|"))
        return true;
    /* GNU grep's own matcher overlooks a missing backslash, unless nothing more follows. */
    char next = parser->text[parser->at];
    bool more = parser->at + 1 < parser->length || !parser->last || parser->spec->words ||
                parser->spec->whole_lines;
    if (!more || (next != ')' && next != '|'))
        return false;
    parser->pattern->library_finds = true;
    return true;
}

/* Returns the mask of the assertion that it took, or 0. */
static uint32_t take_assertion(struct parser *parser, bool first)
{
    for (size_t i = 0; parser->text[parser->at] == '\\' && i < ARRAY_LEN(assertions); i++) {
        if (parser_take(parser, assertions[i].text)) {
            parser->pattern->asks_for_words |= assertions[i].of_words;
            /* To try a shorter match for -w, the library cuts the text, which then ends there. */
            parser->pattern->library_finds |=
                parser->spec->words && assertions[i].mask == AFTER_IS(KIND_EDGE);
            return assertions[i].mask;
        }
    }
    if ((first || !is_basic(parser)) && parser_take(parser, "^"))
        return BEFORE_IS(KIND_EDGE);
    if (!parser_take(parser, "$"))
        return 0;
    if (!is_basic(parser) || dollar_is_anchor(parser))
        return AFTER_IS(KIND_EDGE);
    parser->at--;
    return 0;
}

static uint32_t parse_choice(struct parser *parser);

static uint32_t parse_group(struct parser *parser)
{
    unsigned number = ++parser->groups;
    if (parser->depth == PATTERN_MAX_DEPTH) {
        parser_too_deep(parser);
        return NO_NODE;
    }
    parser->depth++;
    uint32_t inside = parse_choice(parser);
    parser->depth--;
    if (!take_operator(parser, "\\)"))
        return parser_fail(parser, "Unmatched ( or \\(");
    if (number <= 9)
        parser->closed_groups |= 1U << number;
    return inside;
}

static uint32_t parse_operand(struct parser *parser)
{
    if (take_operator(parser, "\\("))
        return parse_group(parser);
    if (operator_follows(parser, "\\)")) {
        if (is_basic(parser))
            return parser_fail(parser, "Unmatched ) or \\)");
        parser->unclosed -= parser->unclosed > 0;
    }
    if (parser_take(parser, "["))
        return parse_bracket(parser);
    if (parser_take(parser, "\\"))
        return parse_escape(parser);
    if (!parser_take(parser, "."))
        return parse_literal(parser);
    struct buf set = {0};
    charset_negate(&set, parser->pattern->utf8);
    return parser_set_node(parser, &set);
}

static bool branch_ends(struct parser *parser)
{
    return parser->status || parser->at == parser->length || operator_follows(parser, "\\|") ||
           (parser->depth && operator_follows(parser, "\\)"));
}

static uint32_t parse_branch(struct parser *parser)
{
    uint32_t sequence = parser_node(parser, NODE_SEQUENCE, NO_NODE);
    parser->nothing_before = true;
    size_t start = parser->at;
    parse_repeats(parser, NO_NODE);
    while (!branch_ends(parser)) {
        uint32_t mask = take_assertion(parser, parser->at == start);
        uint32_t atom = mask ? parser_node(parser, NODE_ASSERT, mask) : parse_operand(parser);
        parser->nothing_before &= mask != 0;
        parser_append(parser, sequence, parse_repeats(parser, atom));
    }
    return sequence;
}

static uint32_t parse_choice(struct parser *parser)
{
    uint32_t choice = parser_node(parser, NODE_CHOICE, NO_NODE);
    unsigned closed_before = parser->closed_groups, closed = 0;
    do {
        parser->closed_groups = closed_before;
        parser_append(parser, choice, parse_branch(parser));
        closed |= parser->closed_groups;
    } while (!parser->status && take_operator(parser, "\\|"));
    parser->closed_groups = closed;
    return choice;
}

uint32_t parse_pattern(struct parser *parser)
{
    parser->at = parser->groups = parser->closed_groups = 0;
    if (parser->spec->syntax != MATCH_FIXED) {
        uint32_t choice = parse_choice(parser);
        return parser->unclosed ? parser_fail(parser, "Unmatched ( or \\(") : choice;
    }
    uint32_t sequence = parser_node(parser, NODE_SEQUENCE, NO_NODE);
    while (!parser->status && parser->at < parser->length)
        parser_append(parser, sequence, parse_literal(parser));
    return sequence;
}
