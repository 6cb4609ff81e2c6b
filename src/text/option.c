#include "text/option.h"

#include <errno.h>
#include <string.h>

#define HELP_COLUMN 30

struct option_parser option_begin(const struct option_spec *specs, const struct buf *words)
{
    const char *start = buf_string(words);
    return (struct option_parser){
        .specs = specs, .next = start, .end = start + words->length, .cluster = ""};
}

struct option_parser option_begin_argv(const struct option_spec *specs, int argc,
                                       char *const argv[])
{
    return (struct option_parser){.specs = specs, .arguments = argv + (argc > 0), .cluster = ""};
}

static const char *next_word(struct option_parser *parser)
{
    if (parser->arguments)
        return *parser->arguments ? *parser->arguments++ : NULL;
    if (parser->next == parser->end)
        return NULL;
    const char *word = parser->next;
    parser->next += strlen(word) + 1;
    return word;
}

static int fail(struct option_parser *parser, enum option_fault fault)
{
    parser->fault = fault;
    return -EINVAL;
}

static int take_letter(struct option_parser *parser, const char **value, struct error *error)
{
    int letter = (unsigned char)*parser->cluster++;
    size_t digits = strspn(parser->cluster - 1, "0123456789");
    const struct option_spec *spec = parser->specs;
    while (spec->key && spec->key != (digits ? OPTION_DIGITS : letter))
        spec++;
    if (!spec->key)
        return error_set(error, fail(parser, OPTION_UNKNOWN), "invalid option -- '%c'", letter);
    if (digits) {
        *value = parser->cluster - 1;
        parser->cluster = *value + digits;
    }
    if (!spec->value)
        return spec->key;
    *value = *parser->cluster ? parser->cluster : next_word(parser);
    parser->cluster = "";
    if (!*value)
        return error_set(error, fail(parser, OPTION_LACKS_VALUE),
                         "option requires an argument -- '%c'", letter);
    return letter;
}

static const struct option_spec *find_name(const struct option_spec *specs, const char *name,
                                           size_t length, bool *ambiguous)
{
    const struct option_spec *found = NULL;
    *ambiguous = false;
    for (const struct option_spec *spec = specs; spec->key; spec++) {
        if (!spec->name || strncmp(spec->name, name, length) != 0)
            continue;
        if (!spec->name[length]) {
            *ambiguous = false;
            return spec;
        }
        *ambiguous = *ambiguous || (found && found->key != spec->key);
        found = spec;
    }
    return found;
}

static int take_name(struct option_parser *parser, const char *name, const char **value,
                     struct error *error)
{
    size_t length = strcspn(name, "=");
    bool ambiguous;
    const struct option_spec *spec = find_name(parser->specs, name, length, &ambiguous);
    if (!spec)
        return error_set(error, fail(parser, OPTION_UNKNOWN), "unrecognized option '--%.99s'",
                         name);
    if (ambiguous)
        return error_set(error, fail(parser, OPTION_AMBIGUOUS), "option '--%.99s' is ambiguous",
                         name);
    if (!spec->value && name[length])
        return error_set(error, fail(parser, OPTION_UNKNOWN),
                         "option '--%s' doesn't allow an argument", spec->name);
    if (spec->value && (name[length] || *spec->value != '['))
        *value = name[length] ? name + length + 1 : next_word(parser);
    if (!*value)
        return error_set(error, fail(parser, OPTION_LACKS_VALUE),
                         "option '--%s' requires an argument", spec->name);
    return spec->key;
}

int option_next(struct option_parser *parser, const char **value, struct error *error)
{
    *value = "";
    while (!*parser->cluster) {
        const char *word = parser->word = next_word(parser);
        if (!word)
            return 0;
        if (parser->only_operands || word[0] != '-' || !word[1]) {
            *value = word;
            return OPTION_OPERAND;
        }
        if (word[1] != '-')
            parser->cluster = word + 1;
        else if (word[2])
            return take_name(parser, word + 2, value, error);
        else
            parser->only_operands = true;
    }
    return take_letter(parser, value, error);
}

void option_describe(const struct option_spec *specs, struct buf *out)
{
    for (const struct option_spec *spec = specs; spec->key; spec++) {
        if (!spec->help)
            continue;
        size_t start = out->length;
        if (spec->key < OPTION_LONG_ONLY)
            buf_printf(out, "  -%c, --%s", spec->key, spec->name);
        else
            buf_printf(out, "      --%s", spec->name);
        if (spec->value && *spec->value == '[')
            buf_printf(out, "[=%s", spec->value + 1);
        else if (spec->value)
            buf_printf(out, "=%s", spec->value);
        buf_printf(out, "%*s %s\n", (int)sub_or_zero(HELP_COLUMN, out->length - start), "",
                   spec->help);
    }
}
