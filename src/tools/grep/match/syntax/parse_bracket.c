/* Bracket expressions. Characters collate by their code. */
#include <ctype.h>
#include <string.h>

#include "tools/grep/match/syntax/parser.h"

#define NAME_BYTES 32
#define UNMATCHED "Unmatched [, [^, [:, [., or [="

struct element {
    char type; /* 0 for a character, or the one of ":.=" that encloses a name */
    uint32_t code;
    char name[NAME_BYTES];
};

struct bracket {
    struct buf set;
    bool only_chars; /* no range and no name */
    bool for_library;
};

static bool at_end(struct parser *parser)
{
    if (parser->at == parser->length)
        parser_fail(parser, UNMATCHED);
    return parser->status != 0;
}

static void read_name(struct parser *parser, struct element *element)
{
    const char closing[] = {element->type, ']', 0};
    size_t length = 0;
    while (!at_end(parser) && !parser_take(parser, closing)) {
        if (length == NAME_BYTES - 1)
            parser_fail(parser, UNMATCHED);
        else
            element->name[length++] = parser->text[parser->at++];
    }
    element->code = length == 1 ? (uint8_t)element->name[0] : CHARS_END;
}

static struct element read_element(struct parser *parser)
{
    struct element element = {0};
    if (parser_take(parser, "[:") || parser_take(parser, "[.") || parser_take(parser, "[=")) {
        element.type = parser->text[parser->at - 1];
        read_name(parser, &element);
    } else {
        element.code = char_next(parser->text, parser->length, &parser->at, parser->pattern->utf8);
    }
    return element;
}

static void check_symbol(struct parser *parser, const struct element *element)
{
    parser->beyond_own |= element->type != 0;
    if (element->code == CHARS_END)
        parser_fail(parser, "Invalid collation character");
}

static void add_element(struct parser *parser, struct bracket *bracket, struct element *element)
{
    bool utf8 = parser->pattern->utf8;
    const char *name = element->name;
    bracket->only_chars &= !element->type;
    if (element->type != ':') {
        check_symbol(parser, element);
        if (element->code < STRAY_BYTES)
            charset_add(&bracket->set, element->code, element->code);
        else
            bracket->for_library = true;
        return;
    }
    if (parser->spec->ignore_case && (!strcmp(name, "upper") || !strcmp(name, "lower")))
        name = "alpha";
    parser->beyond_own |= utf8 && strcmp(name, "digit") != 0;
    if (!charset_add_class(&bracket->set, name, utf8))
        parser_fail(parser, "Invalid character class name");
}

static uint32_t ascii_upper(uint32_t code)
{
    return code < ASCII_END ? (uint32_t)toupper((int)code) : code;
}

/*
 * Whether the C library agrees with us on this range under -i. It puts the ends of the range in
 * upper case, and the text too.
 */
static bool folds_alike(uint32_t first, uint32_t last)
{
    return first > 'z' || (first < 'a' && last < 'a') ||
           (first >= 'a' && last >= 'a' && last <= 'z') || (first <= 'A' && last > 'z');
}

static void add_range(struct parser *parser, struct bracket *bracket, const struct element *from,
                      const struct element *to)
{
    uint32_t first = from->code, last = to->code;
    bool folded = parser->spec->ignore_case, utf8 = parser->pattern->utf8;
    if (to->type == ':' || to->type == '=')
        parser_fail(parser, "Invalid range end");
    check_symbol(parser, from);
    check_symbol(parser, to);
    bracket->only_chars = false;
    if (first >= STRAY_BYTES || last >= STRAY_BYTES) {
        bracket->for_library = true;
        return;
    }
    if (folded ? ascii_upper(first) > ascii_upper(last) : first > last)
        parser_fail(parser, "Invalid range end");
    parser->beyond_own |= utf8 && first != last && (first < '0' || last > '9');
    if (folded && !folds_alike(first, last) && (!utf8 || last < ASCII_END))
        parser->pattern->library_finds = parser->pattern->library_finds_more = true;
    charset_add(&bracket->set, first, last);
}

/* Takes a '-' that is not the last of the list. */
static bool take_range_sign(struct parser *parser)
{
    if (parser_take(parser, "-]")) {
        parser->at -= 2;
        return false;
    }
    return parser_take(parser, "-");
}

static void read_list(struct parser *parser, struct bracket *bracket)
{
    for (bool first = true; !at_end(parser) && (first || !parser_take(parser, "]"));
         first = false) {
        if (!first && take_range_sign(parser)) {
            parser_fail(parser, "Invalid range end");
            return;
        }
        struct element from = read_element(parser);
        if (from.type == ':' || from.type == '=' || !take_range_sign(parser)) {
            add_element(parser, bracket, &from);
        } else if (!at_end(parser)) {
            struct element to = read_element(parser);
            add_range(parser, bracket, &from, &to);
        }
    }
}

/*
 * Whether the list is like that of [:space:], which was surely meant to have two pairs of brackets.
 */
static bool looks_like_class(const char *list, size_t length)
{
    return list[0] == ':' && list[length - 1] == ':' && strspn(list, ":") < length;
}

uint32_t parse_bracket(struct parser *parser)
{
    bool utf8 = parser->pattern->utf8, negated = parser_take(parser, "^");
    size_t start = parser->at;
    if (start == parser->length)
        return parser_fail(parser, "Invalid regular expression");
    struct bracket bracket = {.only_chars = true};
    read_list(parser, &bracket);
    if (!parser->status && !parser->late_error && bracket.only_chars &&
        looks_like_class(parser->text + start, parser->at - 1 - start))
        parser->late_error = "character class syntax is [[:space:]], not [:space:]";
    if (parser->status || bracket.for_library) {
        buf_free(&bracket.set);
        return parser_library_node(parser);
    }
    if (parser->spec->ignore_case)
        charset_fold(&bracket.set, utf8);
    if (negated)
        charset_negate(&bracket.set, utf8);
    parser->beyond_own |= utf8 && negated;
    return parser_set_node(parser, &bracket.set);
}
