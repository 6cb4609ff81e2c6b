/* The groups, assertions and repetitions of a Perl pattern. See perl.h. */
#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "tools/grep/match/syntax/perl.h"

#define MAX_GROUP_DEPTH 64 /* a group takes up to three levels of the tree */
#define MAX_NAME_BYTES 32
#define MAX_PATTERN_BYTES (64 * KIB)
#define DIGITS "0123456789"
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* PCRE2 refuses a pattern whose code passes 64 KiB. These are generous guesses of its parts. */
#define SAFE_CODE_BYTES (60 * KIB)
#define CODE_PER_ATOM 48
#define CODE_PER_BYTE 16

#define ALWAYS UINT16_MAX
#define BOUNDARY (BEFORE_IS(KIND_WORD) ^ AFTER_IS(KIND_WORD))

char perl_take_any(struct perl_parser *perl, const char *list)
{
    int byte = perl_peek(perl);
    if (byte <= 0 || !strchr(list, byte))
        return 0;
    perl->parser->at++;
    return (char)byte;
}

static size_t skip_all(struct perl_parser *perl, const char *list)
{
    size_t count = 0;
    while (perl_take_any(perl, list))
        count++;
    return count;
}

/* Stands for a condition that only PCRE2 can check. */
static uint32_t unchecked(struct perl_parser *perl)
{
    perl->looser = true;
    return parser_node(perl->parser, NODE_ASSERT, ALWAYS);
}

/* Stands for text that only PCRE2 can match. */
static uint32_t anything(struct perl_parser *perl)
{
    perl->looser = true;
    return parser_node(perl->parser, NODE_ANYTHING, 0);
}

static uint32_t parse_choice(struct perl_parser *perl);

/* Reads the rest of a group, in `modes`. */
static uint32_t parse_inside(struct perl_parser *perl, struct perl_modes modes)
{
    struct parser *parser = perl->parser;
    struct perl_modes outside = perl->modes;
    if (parser->depth == MAX_GROUP_DEPTH)
        return perl_give_up(perl);
    perl->modes = modes;
    parser->depth++;
    uint32_t inside = parse_choice(perl);
    parser->depth--;
    perl->modes = outside;
    return parser_take(parser, ")") ? inside : perl_give_up(perl);
}

static uint32_t parse_named(struct perl_parser *perl, const char *closing)
{
    const char *name = perl->parser->text + perl->parser->at;
    size_t length = skip_all(perl, NAME_CHARS);
    uint32_t hash = (uint32_t)XXH3_64bits(name, length), known = perl->names.count;
    if (intern_add(&perl->names, &hash, 1) < 0 || perl->names.count == known || !length ||
        length > MAX_NAME_BYTES || strchr(DIGITS, *name) || !parser_take(perl->parser, closing))
        return perl_give_up(perl);
    return parse_inside(perl, perl->modes);
}

/* Reads the letters of (?i-s) or (?i-s:...). The former gives NO_NODE. */
static uint32_t parse_modes(struct perl_parser *perl)
{
    struct perl_modes modes = perl->modes;
    bool on = true;
    for (char letter; (letter = perl_take_any(perl, on ? "ims-" : "ims"));) {
        on &= letter != '-';
        modes.caseless = letter == 'i' ? on : modes.caseless;
        modes.multiline = letter == 'm' ? on : modes.multiline;
        modes.dot_all = letter == 's' ? on : modes.dot_all;
    }
    if (parser_take(perl->parser, ":"))
        return parse_inside(perl, modes);
    perl->modes = modes;
    return parser_take(perl->parser, ")") ? NO_NODE : perl_give_up(perl);
}

/*
 * What a look-behind at the start of the pattern, or a look-ahead at its end, asks for is in the
 * line, next to the match. So it can be matched as if it were a part of it.
 */
static uint32_t parse_look(struct perl_parser *perl, bool behind)
{
    struct parser *parser = perl->parser;
    bool first = parser->at == strlen("(?<=");
    uint32_t inside = parse_inside(perl, perl->modes), condition = unchecked(perl);
    bool outermost = behind ? first && perl_peek(perl) != '{' : parser->at == parser->length;
    return outermost && !parser->spec->words && !parser->spec->whole_lines ? inside : condition;
}

static uint32_t parse_group(struct perl_parser *perl)
{
    struct parser *parser = perl->parser;
    if (!parser_take(parser, "?"))
        return parse_inside(perl, perl->modes);
    if (parser_take(parser, "=") || parser_take(parser, "<="))
        return parse_look(perl, parser->text[parser->at - 2] == '<');
    if (parser_take(parser, "!") || parser_take(parser, "<!")) {
        parse_inside(perl, perl->modes);
        return unchecked(perl);
    }
    if (perl_take_any(perl, ">|")) {
        perl->looser = true;
        return parse_inside(perl, perl->modes);
    }
    if (parser_take(parser, "<") || parser_take(parser, "P<"))
        return parse_named(perl, ">");
    if (parser_take(parser, "'"))
        return parse_named(perl, "'");
    if (parser_take(parser, "P=") || parser_take(parser, "P>") || parser_take(parser, "&") ||
        perl_take_any(perl, "R" DIGITS)) {
        skip_all(perl, NAME_CHARS);
        return parser_take(parser, ")") ? anything(perl) : perl_give_up(perl);
    }
    return parse_modes(perl);
}

/* Returns the node of the assertion that it took, or NO_NODE. */
static uint32_t take_assertion(struct perl_parser *perl)
{
    struct parser *parser = perl->parser;
    bool newlines = parser->spec->line_end != '\n', inner = newlines && perl->modes.multiline;
    bool known = true;
    uint32_t mask = AFTER_IS(KIND_EDGE);
    if (parser_take(parser, "\\b") || parser_take(parser, "\\B")) {
        parser->pattern->asks_for_words = true;
        mask = parser->text[parser->at - 1] == 'b' ? BOUNDARY : ALWAYS ^ BOUNDARY;
    } else if (parser_take(parser, "^")) {
        mask = BEFORE_IS(KIND_EDGE);
        known = !inner;
    } else if (parser_take(parser, "\\A")) {
        mask = BEFORE_IS(KIND_EDGE);
        known = !parser->pattern->utf8; /* GNU grep cuts stray bytes off the line's start */
    } else if (parser_take(parser, "$")) {
        known = !inner;
    } else if (parser_take(parser, "\\Z")) {
        known = !newlines;
    } else if (parser_take(parser, "\\K") || parser_take(parser, "\\G")) {
        known = false;
    } else if (!parser_take(parser, "\\z")) {
        return NO_NODE;
    }
    return known ? parser_node(parser, NODE_ASSERT, mask) : unchecked(perl);
}

/* Returns -1 if there are no digits. Counting stops soon after REPEAT_MAX. */
static int read_count(struct perl_parser *perl)
{
    int count = -1;
    for (char digit; (digit = perl_take_any(perl, DIGITS));)
        count = count > REPEAT_MAX ? count : (count < 0 ? 0 : count * 10) + digit - '0';
    return count;
}

/* Takes a quantifier. `*max` is -1 if there is no upper bound. */
static bool take_quantifier(struct perl_parser *perl, int *min, int *max)
{
    struct parser *parser = perl->parser;
    size_t start = parser->at;
    char sign = perl_take_any(perl, "*+?{");
    *min = sign == '+';
    *max = sign == '?' ? 1 : -1;
    if (sign != '{')
        return sign;
    *min = read_count(perl);
    *max = parser_take(parser, ",") ? read_count(perl) : *min;
    if (*min >= 0 && parser_take(parser, "}")) {
        if (*min > REPEAT_MAX || *max > REPEAT_MAX || (*max >= 0 && *max < *min))
            perl_give_up(perl);
        return true;
    }
    /* Versions of PCRE2 differ on {,2} and on spaces between the braces. */
    parser->at = start + 1;
    if (skip_all(perl, DIGITS ", \t") && perl_peek(perl) == '}')
        perl_give_up(perl);
    parser->at = start;
    return false;
}

static uint32_t parse_escape(struct perl_parser *perl)
{
    if (perl_take_any(perl, "123456789")) {
        skip_all(perl, DIGITS);
        return anything(perl);
    }
    if (perl_take_any(perl, "RX"))
        return anything(perl);
    if (!parser_take(perl->parser, "N"))
        return perl_escape(perl);
    return perl_peek(perl) == '{' ? perl_give_up(perl) : perl_any_char(perl, false);
}

static uint32_t parse_atom(struct perl_parser *perl)
{
    struct parser *parser = perl->parser;
    int min, max;
    if (perl->quoting)
        return perl_literal(perl);
    if (take_quantifier(perl, &min, &max))
        return perl_give_up(perl);
    switch (perl_take_any(perl, "([\\.")) {
    case '(':
        return parse_group(perl);
    case '[':
        return perl_bracket(perl);
    case '\\':
        return parse_escape(perl);
    case '.':
        return perl_any_char(perl, perl->modes.dot_all);
    default:
        return parser->status ? NO_NODE : perl_literal(perl);
    }
}

static void take_quote_marks(struct perl_parser *perl)
{
    for (;;) {
        if (parser_take(perl->parser, "\\E"))
            perl->quoting = false;
        else if (!perl->quoting && parser_take(perl->parser, "\\Q"))
            perl->quoting = true;
        else
            return;
    }
}

/* Reads an atom and its quantifier. */
static uint32_t parse_piece(struct perl_parser *perl)
{
    struct parser *parser = perl->parser;
    uint64_t code_before = perl->code_bytes;
    uint32_t atom = parse_atom(perl);
    int min, max;
    take_quote_marks(perl);
    if (!atom || perl->quoting || !take_quantifier(perl, &min, &max))
        return atom;
    char manner = perl_take_any(perl, "?+");
    perl->lazy |= manner == '?';
    perl->looser |= manner == '+';
    /* PCRE2 writes a group out once for each repetition. */
    uint64_t copies = (uint64_t)(max < 0 ? min : max);
    perl->code_bytes =
        min_u64(perl->code_bytes + (perl->code_bytes - code_before) * copies, SAFE_CODE_BYTES);
    uint32_t index = parser_node(parser, NODE_REPEAT, NO_NODE);
    parser_append(parser, index, atom);
    if (parser->status)
        return NO_NODE;
    pattern_node(parser->pattern, index)->min = (uint16_t)min;
    pattern_node(parser->pattern, index)->max = max < 0 ? REPEAT_ENDLESS : (uint16_t)max;
    return index;
}

static bool branch_ends(struct perl_parser *perl)
{
    take_quote_marks(perl);
    int next = perl_peek(perl);
    return perl->parser->status || next < 0 || (!perl->quoting && (next == '|' || next == ')'));
}

static void count_code(struct perl_parser *perl, size_t bytes)
{
    perl->code_bytes = min_u64(perl->code_bytes + bytes, SAFE_CODE_BYTES);
}

static uint32_t parse_branch(struct perl_parser *perl)
{
    struct parser *parser = perl->parser;
    uint32_t sequence = parser_node(parser, NODE_SEQUENCE, NO_NODE);
    count_code(perl, CODE_PER_ATOM);
    while (!branch_ends(perl)) {
        size_t start = parser->at;
        uint32_t piece = perl->quoting ? NO_NODE : take_assertion(perl);
        if (!piece)
            piece = parse_piece(perl);
        if (piece)
            parser_append(parser, sequence, piece);
        count_code(perl, CODE_PER_ATOM + (parser->at - start) * CODE_PER_BYTE);
    }
    return sequence;
}

static uint32_t parse_choice(struct perl_parser *perl)
{
    uint32_t choice = parser_node(perl->parser, NODE_CHOICE, NO_NODE);
    do
        parser_append(perl->parser, choice, parse_branch(perl));
    while (!perl->parser->status && parser_take(perl->parser, "|"));
    return choice;
}

/*
 * In UTF-8, PCRE2 and GNU grep have rules of their own for an empty match beside a stray byte. They
 * cannot matter if every line has an empty match, or only empty lines do.
 */
static bool empty_matches_are_plain(const struct parser *parser, uint32_t mask)
{
    if (parser->spec->words)
        mask &= ~(BEFORE_IS(KIND_WORD) | AFTER_IS(KIND_WORD));
    return !parser->pattern->utf8 || parser->spec->whole_lines || mask == ALWAYS ||
           !(mask & ~KIND_PAIR(KIND_EDGE, KIND_EDGE));
}

/* Says what PCRE2 is needed for. */
static void judge(const struct perl_parser *perl)
{
    const struct matcher_spec *spec = perl->parser->spec;
    struct pattern *pattern = perl->parser->pattern;
    uint32_t empty = perl_empty_mask(pattern, pattern->root);
    pattern->library_finds_more = !empty_matches_are_plain(perl->parser, empty);
    pattern->library_selects = perl->looser || pattern->library_finds_more;
    pattern->library_checks = pattern->library_selects || perl->code_bytes >= SAFE_CODE_BYTES;
    pattern->library_finds = pattern->library_checks || perl->lazy || empty || spec->words ||
                             spec->whole_lines || !perl_first_is_longest(pattern);
}

void parse_perl(struct parser *parser)
{
    const struct matcher_spec *spec = parser->spec;
    struct perl_parser perl = {parser, .modes.caseless = spec->ignore_case};
    struct pattern *pattern = parser->pattern;
    parser_node(parser, NODE_CHOICE, NO_NODE); /* uses up the index NO_NODE */
    uint32_t all_lines = anything(&perl);
    perl.looser = false;
    if (parser->length > MAX_PATTERN_BYTES)
        perl_give_up(&perl);
    pattern->root = parse_choice(&perl);
    /* An open quote would swallow what -w puts after the pattern. */
    if (parser->at < parser->length || (perl.quoting && spec->words))
        perl_give_up(&perl);
    if (parser->status == PERL_UNKNOWN) {
        parser->status = 0;
        pattern->root = all_lines;
        perl.looser = true;
    }
    if (!parser->status)
        judge(&perl);
    intern_free(&perl.names);
}
