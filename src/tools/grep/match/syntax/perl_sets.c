/*
 * The parts of a Perl pattern that match one character. As in GNU grep 3.8, \d, \s, \w and the
 * POSIX classes hold only ASCII, even in UTF-8.
 */
#include <ctype.h>
#include <string.h>

#include "tools/grep/match/syntax/perl.h"

#define NO_CHAR UINT32_MAX

struct members {
    struct buf chars;   /* which (?i) applies to */
    struct buf classes; /* which it does not */
    bool posix;         /* a class such as [:alpha:] is among them */
    bool unknown;       /* only PCRE2 knows some of the members */
};

static const struct char_range horizontal_spaces[] = {
    {'\t', '\n'},     {' ', '!'},       {0xa0, 0xa1},     {0x1680, 0x1681}, {0x180e, 0x180f},
    {0x2000, 0x200b}, {0x202f, 0x2030}, {0x205f, 0x2060}, {0x3000, 0x3001}, {0}};
static const struct char_range vertical_spaces[] = {
    {'\n', '\r' + 1}, {0x85, 0x86}, {0x2028, 0x202a}, {0}};

/*
 * Where the C library and PCRE2 agree on case, whatever their versions of Unicode: the everyday
 * letters of Latin, Greek and Cyrillic, and the scripts of East Asia, which have no case.
 */
static const struct char_range settled_cases[] = {{0, 0x130},     {0x132, 0x180}, {0x391, 0x3b0},
                                                  {0x3b1, 0x3cf}, {0x400, 0x460}, {0x3000, 0xa000}};

/* Pairs of one case class for PCRE2, which folding the ASCII and the other letters apart misses. */
static const uint32_t extra_cases[][2] = {{'k', 0x212a},  {'s', 0x17f},   {0xdf, 0x1e9e},
                                          {0xe5, 0x212b}, {0x3b8, 0x3f4}, {0x3c9, 0x2126}};

static bool is_utf8(const struct perl_parser *perl)
{
    return perl->parser->pattern->utf8;
}

static void move_set(struct buf *to, struct buf *from)
{
    if (from->length)
        buf_add(to, from->data, from->length);
    to->failed |= from->failed;
    buf_free(from);
}

static bool lies_within(struct char_range range, const struct char_range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ranges[i].start <= range.start && range.end <= ranges[i].end)
            return true;
    return false;
}

/* Adds the other cases of `chars`. Returns false if PCRE2 might add others. */
static bool fold_unicode(struct buf *chars)
{
    struct buf wide = {0};
    bool settled = true;
    for (size_t i = 0; i < BUF_COUNT(chars, struct char_range); i++) {
        struct char_range range = BUF_ITEMS(chars, struct char_range)[i];
        settled &= lies_within(range, settled_cases, ARRAY_LEN(settled_cases));
        charset_add(&wide, (uint32_t)max_u64(range.start, ASCII_END), range.end - 1);
    }
    charset_fold(chars, false);
    if (wide.length)
        charset_fold(&wide, true);
    move_set(chars, &wide);
    for (size_t i = 0; i < ARRAY_LEN(extra_cases); i++)
        if (lies_within((struct char_range){extra_cases[i][0], extra_cases[i][0] + 1},
                        BUF_ITEMS(chars, struct char_range), BUF_COUNT(chars, struct char_range)))
            charset_add(chars, extra_cases[i][1], extra_cases[i][1]);
    return settled;
}

/* Frees the members. */
static uint32_t members_node(struct perl_parser *perl, struct members *members, bool negated)
{
    if (perl->modes.caseless && is_utf8(perl))
        members->unknown |= !fold_unicode(&members->chars);
    else if (perl->modes.caseless)
        charset_fold(&members->chars, false);
    move_set(&members->chars, &members->classes);
    if (members->unknown) {
        perl->looser = true;
        buf_truncate(&members->chars, 0);
    }
    if (negated || members->unknown)
        charset_negate(&members->chars, is_utf8(perl));
    return parser_set_node(perl->parser, &members->chars);
}

static bool add_named(struct buf *set, const char *name)
{
    if (!strcmp(name, "word"))
        charset_add_words(set, false);
    else if (!strcmp(name, "ascii"))
        charset_add(set, 0, ASCII_END - 1);
    else
        return charset_add_class(set, name, false);
    return true;
}

static void add_class(struct perl_parser *perl, struct members *members, struct buf *set,
                      bool negated)
{
    if (negated)
        charset_negate(set, is_utf8(perl));
    move_set(&members->classes, set);
}

/* For \d, \h, \s, \v, \w and their capitals. */
static void add_shorthand(struct perl_parser *perl, struct members *members, char letter)
{
    struct buf set = {0};
    int lower = tolower(letter);
    if (lower == 'h' || lower == 'v') {
        for (const struct char_range *range = lower == 'h' ? horizontal_spaces : vertical_spaces;
             range->end && (is_utf8(perl) || range->end <= BYTE_VALUES); range++)
            BUF_PUSH(&set, *range);
    } else {
        add_named(&set, lower == 'd' ? "digit" : lower == 's' ? "space" : "word");
    }
    add_class(perl, members, &set, letter != lower);
}

static uint32_t read_char(struct perl_parser *perl)
{
    struct parser *parser = perl->parser;
    uint32_t code = parser->at < parser->length
                        ? char_next(parser->text, parser->length, &parser->at, is_utf8(perl))
                        : NO_CHAR;
    return code < STRAY_BYTES ? code : perl_give_up(perl);
}

static uint32_t read_digits(struct perl_parser *perl, uint32_t base, unsigned most)
{
    uint32_t code = 0;
    const char *digits = base == 8 ? "01234567" : "0123456789abcdefABCDEF";
    for (char digit; most && (digit = perl_take_any(perl, digits)); most--)
        code = code * base + (uint32_t)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    return code;
}

static uint32_t read_hex(struct perl_parser *perl)
{
    bool braced = parser_take(perl->parser, "{");
    size_t start = perl->parser->at;
    uint32_t code = read_digits(perl, 16, braced ? 6 : 2);
    bool valid = is_utf8(perl) ? code < STRAY_BYTES && code >> 11 != 0xd800 >> 11 /* surrogates */
                               : code < BYTE_VALUES;
    if (!valid || perl->parser->at == start || (braced && !parser_take(perl->parser, "}")))
        return perl_give_up(perl);
    return code;
}

static void skip_property(struct perl_parser *perl)
{
    bool braced = parser_take(perl->parser, "{");
    while (read_char(perl) != '}' && braced && !perl->parser->status)
        continue;
}

/* Reads what follows a backslash. Returns its character, or adds its class and returns NO_CHAR. */
static uint32_t read_escape(struct perl_parser *perl, struct members *members)
{
    static const char letters[] = "abefnrt", codes[] = "\a\b\033\f\n\r\t";
    char letter = perl_take_any(perl, letters);
    if (letter)
        return (uint32_t)codes[strchr(letters, letter) - letters];
    if (parser_take(perl->parser, "x"))
        return read_hex(perl);
    if (parser_take(perl->parser, "0"))
        return read_digits(perl, 8, 2);
    if ((letter = perl_take_any(perl, "dDhHsSvVwW"))) {
        add_shorthand(perl, members, letter);
        return NO_CHAR;
    }
    if (perl_take_any(perl, "pP")) {
        skip_property(perl);
        members->unknown = true;
        return NO_CHAR;
    }
    uint32_t code = read_char(perl);
    return code < ASCII_END && isalnum((int)code) ? perl_give_up(perl) : code;
}

uint32_t perl_literal(struct perl_parser *perl)
{
    struct members members = {0};
    uint32_t code = read_char(perl);
    charset_add(&members.chars, code, code);
    return members_node(perl, &members, false);
}

uint32_t perl_escape(struct perl_parser *perl)
{
    struct members members = {0};
    uint32_t code = read_escape(perl, &members);
    if (code != NO_CHAR)
        charset_add(&members.chars, code, code);
    return members_node(perl, &members, false);
}

uint32_t perl_any_char(struct perl_parser *perl, bool newline_too)
{
    struct members members = {0};
    if (!newline_too)
        charset_add(&members.classes, '\n', '\n');
    return members_node(perl, &members, true);
}

/* After "[:". */
static void read_posix_class(struct perl_parser *perl, struct members *members)
{
    char name[sizeof "xdigit"] = "";
    struct buf set = {0};
    bool negated = parser_take(perl->parser, "^");
    for (size_t i = 0; i < sizeof name - 1; i++)
        name[i] = perl_take_any(perl, "abcdefghijklmnopqrstuvwxyz");
    members->posix = true;
    bool cased = !strcmp(name, "upper") || !strcmp(name, "lower");
    if (!parser_take(perl->parser, ":]") ||
        !add_named(&set, cased && perl->modes.caseless ? "alpha" : name))
        perl_give_up(perl);
    add_class(perl, members, &set, negated);
}

/* Returns as read_escape() does. */
static uint32_t read_member(struct perl_parser *perl, struct members *members)
{
    if (parser_take(perl->parser, "\\"))
        return read_escape(perl, members);
    if (parser_take(perl->parser, "[:")) {
        read_posix_class(perl, members);
        return NO_CHAR;
    }
    if (parser_take(perl->parser, "[.") || parser_take(perl->parser, "[="))
        return perl_give_up(perl);
    return read_char(perl);
}

static void read_range(struct perl_parser *perl, struct members *members)
{
    struct parser *parser = perl->parser;
    uint32_t first = read_member(perl, members), last = first;
    if (perl_peek(perl) == '-' && parser->text[parser->at + 1] != ']') {
        parser->at++;
        last = read_member(perl, members);
        if (last == NO_CHAR || first > last)
            perl_give_up(perl);
    }
    if (!parser->status && first != NO_CHAR)
        charset_add(&members->chars, first, last);
}

/* PCRE2 refuses [:alpha:], [.a.] and [=a=] outside a class. This errs on the side of yes. */
static bool looks_like_posix(const struct perl_parser *perl)
{
    const char *list = perl->parser->text + perl->parser->at;
    if (*list != ':' && *list != '.' && *list != '=')
        return false;
    return memmem(list + 1, perl->parser->length - perl->parser->at, (char[]){*list, ']'}, 2);
}

uint32_t perl_bracket(struct perl_parser *perl)
{
    struct members members = {0};
    if (looks_like_posix(perl))
        return perl_give_up(perl);
    bool negated = parser_take(perl->parser, "^");
    do
        read_range(perl, &members);
    while (!perl->parser->status && !parser_take(perl->parser, "]"));
    /* In PCRE2 a POSIX class may undo what a negated class before it adds beyond Latin-1. */
    struct char_range beyond = {BYTE_VALUES, STRAY_BYTES};
    const struct char_range *classes = BUF_ITEMS(&members.classes, struct char_range);
    size_t count = BUF_COUNT(&members.classes, struct char_range);
    members.unknown |= members.posix && lies_within(beyond, classes, count);
    return members_node(perl, &members, negated);
}
