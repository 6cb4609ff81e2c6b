/* Parses the repetition operators, including what they mean where there is nothing to repeat. */
#include <ctype.h>

#include "tools/grep/match/syntax/parser.h"

#define NO_NUMBER (-1)
#define BAD_NUMBER (-2)

struct repeat {
    int min, max; /* `max` is NO_NUMBER if there is no upper bound */
    const char *name;
};

enum interval {
    INTERVAL_GOOD,
    INTERVAL_UNENDED,
    INTERVAL_NOT_NUMBERS,
    INTERVAL_WRONG, /* numbers, but too few, too many or out of order */
};

/*
 * Reads a number and the comma or closing brace after it. Sets `*stop` to that, or to 0 at the end.
 */
static int read_number(struct parser *parser, char *stop)
{
    int number = NO_NUMBER;
    while (parser->at < parser->length) {
        *stop = '}';
        if (parser_take(parser, parser->spec->syntax == MATCH_BASIC ? "\\}" : "}"))
            return number;
        *stop = parser->text[parser->at++];
        if (*stop == ',')
            return number;
        if (*stop == '\\' && parser->at < parser->length)
            parser->at++;
        if (!isdigit((uint8_t)*stop) || number == BAD_NUMBER)
            number = BAD_NUMBER;
        else
            number = (int)min_u64((number < 0 ? 0 : (unsigned)number * 10) + (unsigned)*stop - '0',
                                  REPEAT_MAX + 1);
    }
    *stop = 0;
    return BAD_NUMBER;
}

static enum interval read_interval(struct parser *parser, struct repeat *repeat)
{
    char stop;
    int min = read_number(parser, &stop);
    int max = min != BAD_NUMBER && stop == ',' ? read_number(parser, &stop) : min;
    if (max == BAD_NUMBER)
        return stop ? INTERVAL_NOT_NUMBERS : INTERVAL_UNENDED;
    *repeat = (struct repeat){min < 0 ? 0 : min, max, "{...}"};
    bool empty = parser->text[parser->at - (parser->spec->syntax == MATCH_BASIC ? 3 : 2)] == '{';
    return empty || stop != '}' || (max >= 0 && min > max) ? INTERVAL_WRONG : INTERVAL_GOOD;
}

/*
 * Takes an interval such as {1,3}, or returns false if there is none. `checked` means that the C
 * library reads it as an interval too, and so reports its errors.
 */
static bool take_interval(struct parser *parser, bool checked, struct repeat *repeat)
{
    bool basic = parser->spec->syntax == MATCH_BASIC;
    size_t start = parser->at;
    if (!parser_take(parser, basic ? "\\{" : "{"))
        return false;
    enum interval found = read_interval(parser, repeat);
    if (found == INTERVAL_GOOD) {
        if (checked && (repeat->max < 0 ? repeat->min : repeat->max) > REPEAT_MAX)
            parser_fail(parser, "Regular expression too big");
        if (repeat->max > REPEAT_MAX && !parser->late_error)
            parser->late_error = "regular expression too big";
        return true;
    }
    if (checked && (basic || found == INTERVAL_WRONG))
        parser_fail(parser,
                    found == INTERVAL_UNENDED ? "Unmatched \\{" : "Invalid content of \\{\\}");
    else if (basic && !parser->late_error)
        parser->late_error = "invalid content of \\{\\}";
    parser->at = start;
    return false;
}

static bool take_repeat(struct parser *parser, bool checked, struct repeat *repeat)
{
    bool basic = parser->spec->syntax == MATCH_BASIC;
    if (parser_take(parser, "*"))
        *repeat = (struct repeat){0, NO_NUMBER, "*"};
    else if (parser_take(parser, basic ? "\\+" : "+"))
        *repeat = (struct repeat){1, NO_NUMBER, "+"};
    else if (parser_take(parser, basic ? "\\?" : "?"))
        *repeat = (struct repeat){0, 1, "?"};
    else
        return take_interval(parser, checked, repeat);
    return true;
}

static uint32_t repeat_node(struct parser *parser, uint32_t atom, struct repeat repeat)
{
    uint32_t index = parser_node(parser, NODE_REPEAT, NO_NODE);
    parser_append(parser, index, atom);
    if (parser->status)
        return NO_NODE;
    struct node *node = pattern_node(parser->pattern, index);
    node->min = (uint16_t)repeat.min;
    node->max = repeat.max < 0 ? REPEAT_ENDLESS : (uint16_t)repeat.max;
    return index;
}

/*
 * In extended syntax the C library skips an operator that has no operand (of an interval, only the
 * brace). It then takes a ')' at `end` for a literal.
 */
static void note_skipped(struct parser *parser, size_t end)
{
    if (parser->depth && end < parser->length && parser->text[end] == ')') {
        parser->unclosed++;
        parser->pattern->library_finds = true;
    }
}

uint32_t parse_repeats(struct parser *parser, uint32_t atom)
{
    bool basic = parser->spec->syntax == MATCH_BASIC;
    if (parser->status || (basic && parser->nothing_before))
        return atom;
    bool bare =
        !atom || pattern_node(parser->pattern, atom)->type == NODE_ASSERT || parser->brace_skipped;
    parser->brace_skipped = false;
    struct repeat repeat;
    while (!parser->status && take_repeat(parser, !bare, &repeat)) {
        bool interval = repeat.name[0] == '{';
        if (parser->nothing_before)
            parser_warn(parser, "%s at start of expression", repeat.name);
        parser->nothing_before &= !interval;
        parser->pattern->library_finds |= bare && (atom || interval);
        bare &= !interval && !basic;
        if (bare)
            note_skipped(parser, parser->at);
        if (atom)
            atom = repeat_node(parser, atom, repeat);
    }
    if (bare && !basic && parser->at < parser->length && parser->text[parser->at] == '{') {
        parser->pattern->library_finds = parser->brace_skipped = true;
        note_skipped(parser, parser->at + 1);
    }
    return atom;
}
