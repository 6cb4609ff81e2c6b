/*
 * Splits the list of patterns, chooses between plain strings and a tree, and makes the tree's
 * nodes.
 */
#include <errno.h>
#include <string.h>

#include "base/size.h"
#include "tools/grep/match/syntax/parser.h"

#define FEW_STRINGS_BYTES 512 /* past this a trie is quicker to build, and as small */
#define WARNINGS_BYTES (64 * KIB)

int pattern_add_set(struct pattern *pattern, struct buf *set)
{
    charset_sort(set);
    int number = set->failed ? -ENOMEM
                             : intern_add(&pattern->sets, BUF_ITEMS(set, uint32_t),
                                          BUF_COUNT(set, uint32_t));
    buf_free(set);
    return number;
}

int pattern_add_char(struct pattern *pattern, uint32_t code, bool ignore_case)
{
    struct buf set = {0};
    charset_add(&set, code, code);
    if (ignore_case)
        charset_fold(&set, pattern->utf8);
    return pattern_add_set(pattern, &set);
}

uint32_t parser_fail(struct parser *parser, const char *message)
{
    if (!parser->status)
        parser->status = error_set(parser->error, -EINVAL, "%s", message);
    return NO_NODE;
}

void parser_warn(struct parser *parser, const char *format, ...)
{
    if (!parser->warnings || parser->warnings->length > WARNINGS_BYTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    buf_add_string(parser->warnings, "warning: ");
    buf_vprintf(parser->warnings, format, arguments);
    buf_add_char(parser->warnings, '\n');
    va_end(arguments);
}

static bool is_one_of(char byte, const char *list)
{
    return byte && strchr(list, byte);
}

void parser_check_backslash(struct parser *parser)
{
    const char *next = parser->text + parser->at;
    if (is_one_of(*next, parser->spec->syntax == MATCH_BASIC ? "$*.[\\]^}" : "$*.[\\]^}()+?{|"))
        return;
    size_t end = parser->at;
    uint32_t code = char_next(parser->text, parser->length, &end, parser->spec->utf8);
    if (!char_is_printable(code, parser->spec->utf8))
        parser_warn(parser, "stray \\ before unprintable character");
    else if (char_is_space(code, parser->spec->utf8))
        parser_warn(parser, "stray \\ before white space");
    else
        parser_warn(parser, "stray \\ before %.*s", (int)(end - parser->at), next);
}

bool parser_take(struct parser *parser, const char *text)
{
    size_t length = strlen(text);
    if (length > parser->length - parser->at ||
        memcmp(parser->text + parser->at, text, length) != 0)
        return false;
    parser->at += length;
    return true;
}

int pattern_too_large(struct error *error)
{
    return error_set(error, -E2BIG,
                     "Regular expression too big (the limits are %u parts, with repetitions "
                     "written out, and %s of character sets)",
                     PATTERN_MAX_NODES, size_format(PATTERN_MAX_BYTES).text);
}

void parser_too_deep(struct parser *parser)
{
    parser->status = error_set(parser->error, -E2BIG,
                               "Regular expression too big (the limit is %d levels of nesting)",
                               PATTERN_MAX_DEPTH);
}

uint32_t parser_node(struct parser *parser, enum node_type type, uint32_t value)
{
    struct buf *nodes = &parser->pattern->nodes;
    struct node node = {.type = (uint8_t)type, .value = value};
    size_t index = BUF_COUNT(nodes, struct node);
    if (!parser->status &&
        (index >= PATTERN_MAX_NODES || parser->pattern->sets.words.length > PATTERN_MAX_BYTES))
        parser->status = pattern_too_large(parser->error);
    if (!parser->status && (!BUF_PUSH(nodes, node) || value == (uint32_t)-ENOMEM))
        parser->status = error_no_memory(parser->error);
    return parser->status ? NO_NODE : (uint32_t)index;
}

uint32_t parser_set_node(struct parser *parser, struct buf *set)
{
    return parser_node(parser, NODE_SET, (uint32_t)pattern_add_set(parser->pattern, set));
}

uint32_t parser_library_node(struct parser *parser)
{
    parser->beyond_own = parser->pattern->library_finds = true;
    return parser_node(parser, NODE_ANYTHING, 0);
}

void parser_append(struct parser *parser, uint32_t parent, uint32_t child)
{
    if (parser->status)
        return;
    struct node *above = pattern_node(parser->pattern, parent);
    struct node *added = pattern_node(parser->pattern, child);
    if (added->depth == PATTERN_MAX_DEPTH) {
        parser_too_deep(parser);
        return;
    }
    above->depth = (uint8_t)max_u64(above->depth, added->depth + 1U);
    if (above->value == NO_NODE)
        above->value = added->previous = child;
    struct node *first = pattern_node(parser->pattern, above->value);
    added->previous = first->previous;
    if (added != first)
        pattern_node(parser->pattern, first->previous)->next = child;
    first->previous = child;
}

static bool is_nullable(const struct pattern *pattern, uint32_t index)
{
    const struct node *node = pattern_node(pattern, index);
    if (node->type < NODE_SEQUENCE)
        return node->type != NODE_SET;
    if (node->type == NODE_REPEAT && !node->min)
        return true;
    bool any = node->type == NODE_CHOICE;
    for (uint32_t child = node->value; child; child = pattern_node(pattern, child)->next)
        if (is_nullable(pattern, child) == any)
            return any;
    return !any;
}

static void parse_all(struct parser *parser)
{
    const struct matcher_spec *spec = parser->spec;
    struct pattern *pattern = parser->pattern;
    parser_node(parser, NODE_CHOICE, NO_NODE); /* uses up the index NO_NODE */
    pattern->root = parser_node(parser, NODE_CHOICE, NO_NODE);
    for (size_t at = 0; !parser->status && at < spec->length; at += parser->length + 1) {
        parser->text = spec->patterns + at;
        parser->length = (size_t)((const char *)rawmemchr(parser->text, '\n') - parser->text);
        parser->last = at + parser->length + 1 == spec->length;
        parser_append(parser, pattern->root, parse_pattern(parser));
    }
    if (parser->late_error)
        parser_fail(parser, parser->late_error);
    if (parser->status)
        return;
    parser->beyond_own |= pattern->utf8 && pattern->asks_for_words;
    /*
     * With -w, the library accepts an empty match only where there is no longer one, but does so
     * even inside a character.
     */
    if (parser->beyond_own && spec->words && !pattern->as_strings &&
        is_nullable(pattern, pattern->root))
        pattern->library_finds = pattern->library_finds_more = true;
    pattern->library_selects = pattern->library_finds && parser->beyond_own;
}

/* Copies the patterns without their escapes, if they are all plain strings. */
static bool take_strings(const struct matcher_spec *spec, struct buf *strings)
{
    bool basic = spec->syntax == MATCH_BASIC;
    const char *special = basic ? "$*.[^" : "$*.[^(){+?|";
    const char *escapes = basic ? "\n123456789BSW'<>`bsw()+?{|" : "\n123456789BSW'<>`bsw";
    if (spec->syntax == MATCH_FIXED) {
        buf_add(strings, spec->patterns, spec->length);
        return true;
    }
    for (size_t at = 0; at < spec->length; at++) {
        bool escaped = spec->patterns[at] == '\\';
        at += escaped;
        if (is_one_of(spec->patterns[at], escaped ? escapes : special))
            return false;
        buf_add_char(strings, spec->patterns[at]);
    }
    return true;
}

/* Whether there are several distinct patterns. */
static bool are_several(const struct matcher_spec *spec)
{
    if (!spec->length)
        return false;
    size_t first = (size_t)((const char *)rawmemchr(spec->patterns, '\n') - spec->patterns) + 1;
    return spec->length % first ||
           memcmp(spec->patterns, spec->patterns + first, spec->length - first) != 0;
}

static bool suit_string_search(const struct matcher_spec *spec)
{
    for (size_t at = 0; spec->utf8 && at < spec->length;) {
        uint32_t code = char_next(spec->patterns, spec->length, &at, true);
        if (code >= STRAY_BYTES || (spec->ignore_case && char_folds_beyond_ascii(code)))
            return false;
    }
    return true;
}

static bool taken_as_strings(const struct matcher_spec *spec)
{
    return ((spec->utf8 && spec->syntax == MATCH_FIXED) || are_several(spec)) &&
           suit_string_search(spec);
}

/* Gives the warnings about stray backslashes for plain strings, which skip the parser. */
static void check_backslashes(struct parser *parser)
{
    parser->text = parser->spec->patterns;
    parser->length = parser->spec->length;
    for (parser->at = 0; parser->at < parser->length; parser->at++)
        if (parser->text[parser->at] == '\\') {
            parser->at++;
            parser_check_backslash(parser);
        }
}

static int load_utf8(struct error *error)
{
    if (charset_load_utf8())
        return 0;
    return error_set(error, -ENOTSUP, "the host lacks the locale %s; install it or set LC_ALL=C",
                     UTF8_LOCALE);
}

static int parse_as_perl(struct pattern *pattern, const struct matcher_spec *spec,
                         struct error *error)
{
    if (!spec->length || are_several(spec))
        return error_set(error, -EINVAL, "the -P option only supports a single pattern");
    pattern->utf8 = spec->utf8;
    pattern->perl_bytes = (size_t)((const char *)rawmemchr(spec->patterns, '\n') - spec->patterns);
    struct parser parser = {.pattern = pattern,
                            .spec = spec,
                            .error = error,
                            .status = spec->utf8 ? load_utf8(error) : 0,
                            .text = spec->patterns,
                            .length = pattern->perl_bytes};
    parse_perl(&parser);
    return parser.status;
}

int pattern_parse(struct pattern *pattern, const struct matcher_spec *spec, struct buf *warnings,
                  struct error *error)
{
    *pattern = (struct pattern){.asks_for_words = spec->words};
    if (spec->length > PATTERN_MAX_BYTES)
        return error_set(error, -E2BIG, "the patterns exceed %s; look for fewer at a time",
                         size_format(PATTERN_MAX_BYTES).text);
    if (spec->syntax == MATCH_PERL)
        return parse_as_perl(pattern, spec, error);
    pattern->plain = take_strings(spec, &pattern->strings);
    if (pattern->strings.failed)
        return error_no_memory(error);
    pattern->utf8 = spec->utf8 && (!pattern->plain || spec->ignore_case || spec->words);
    if (pattern->utf8 && load_utf8(error))
        return -ENOTSUP;
    /* Where GNU grep takes the patterns as strings, it drops their backslashes with no warning. */
    bool strings =
        pattern->plain && (spec->words || spec->syntax != MATCH_FIXED) && taken_as_strings(spec);
    pattern->as_strings = spec->words && strings;
    struct parser parser = {
        .pattern = pattern, .spec = spec, .warnings = strings ? NULL : warnings, .error = error};
    if (pattern->plain && spec->length > FEW_STRINGS_BYTES &&
        (!pattern->utf8 || utf8_valid_prefix(spec->patterns, spec->length) == spec->length)) {
        if (!strings && spec->syntax != MATCH_FIXED)
            check_backslashes(&parser);
        return 0;
    }
    buf_free(&pattern->strings);

    size_t warned = warnings ? warnings->length : 0;
    parse_all(&parser);
    if (parser.status && warnings)
        buf_truncate(warnings, warned);
    intern_free(&parser.chars);
    buf_free(&parser.their_sets);
    return parser.status;
}

void pattern_free(struct pattern *pattern)
{
    buf_free(&pattern->strings);
    buf_free(&pattern->nodes);
    intern_free(&pattern->sets);
}
