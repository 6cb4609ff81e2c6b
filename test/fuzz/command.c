/*
 * The input's first line is a command's name, a space and its arguments. The rest is the contents
 * of any file that they name: patterns, globs or a list of digests.
 */
#include <getopt.h>

#include "request_check.h"
#include "tools/grep/options.h"
#include "tools/table.h"

#define MAX_OPTIONS 100

/* Each of a shell's three ways of quoting must give the words back. */
static void check_quoting(const struct buf *words, const char *quote)
{
    struct buf line = {0}, again = {0};
    struct error error;
    for (size_t at = 0; at < words->length; at++) {
        buf_add_string(&line, " ''");
        buf_add_string(&line, quote);
        for (char byte; (byte = words->data[at]); at++) {
            if (*quote == '\'' && byte == '\'')
                buf_add_string(&line, "'\\'");
            else if (!*quote || (*quote == '"' && strchr("\"\\$`", byte)))
                buf_add_char(&line, '\\');
            buf_add_char(&line, byte);
        }
        buf_add_string(&line, quote);
    }
    int end = words_split(buf_string(&line), line.length, &again, &error);
    REQUIRE(end == (words->length ? WORDS_IN_WORD : WORDS_AFTER_WORD) && same_bytes(words, &again));
    buf_free(&line);
    buf_free(&again);
}

static void describe_for_getopt(const struct option_spec *spec, struct option *names, char *letters)
{
    letters = stpcpy(letters, "-:");
    for (size_t count = 0; spec->key; spec++) {
        int value = !spec->value          ? no_argument
                    : *spec->value == '[' ? optional_argument
                                          : required_argument;
        REQUIRE(++count < MAX_OPTIONS);
        if (spec->name)
            *names++ = (struct option){spec->name, value, NULL, spec->key};
        if (spec->key < OPTION_LONG_ONLY) {
            *letters++ = (char)spec->key;
            letters = stpcpy(letters, spec->value ? ":" : "");
        }
    }
}

/* They must agree up to the first -NUM, which getopt does not know. */
static void compare_with_getopt(const struct option_spec *specs, const struct buf *words)
{
    struct option names[MAX_OPTIONS] = {0};
    char letters[2 * MAX_OPTIONS + 2] = "", **argv = calloc(words->length + 2, sizeof *argv);
    int argc = 0;
    REQUIRE(argv);
    argv[argc++] = "vramctl";
    for (size_t at = 0; at < words->length; at += strlen(words->data + at) + 1)
        argv[argc++] = words->data + at;
    describe_for_getopt(specs, names, letters);
    struct option_parser parser = option_begin(specs, words);
    struct error error = {""};
    const char *value;
    optind = 0;
    for (int key = 1, theirs = 0; key > 0;) {
        key = explained(option_next(&parser, &value, &error), &error);
        if (key == OPTION_DIGITS)
            break;
        if (theirs != -1)
            theirs = getopt_long(argc, argv, letters, names, NULL);
        if (key < 0)
            REQUIRE(theirs == (parser.fault == OPTION_LACKS_VALUE ? ':' : '?'));
        else if (theirs != -1)
            REQUIRE(key == theirs && !strcmp(value, optarg ? optarg : ""));
        else
            REQUIRE(optind < argc ? key == OPTION_OPERAND && value == argv[optind++] : !key);
    }
    free(argv);
}

/* A good line may arrive in any portions, so no start of it may be refused. */
static void check_starts(const struct operation *operation, const char *line, size_t length)
{
    for (size_t back = 0; back < length; back += 1 + back / 2) {
        struct buf words = {0};
        struct error error;
        int end = words_split(line, length - back, &words, &error);
        REQUIRE(end >= 0);
        REQUIRE(!request_check_start(operation, &words, end != WORDS_AFTER_WORD, &error));
        buf_free(&words);
    }
}

static void check_line(const struct operation *operation, const char *line, size_t length,
                       struct attachment file)
{
    static const char *const quotes[] = {"", "'", "\""};
    struct buf words = {0};
    struct error error = {""};
    int end = explained(words_split(line, length, &words, &error), &error);
    if (end >= 0) {
        check_quoting(&words, quotes[length % ARRAY_LEN(quotes)]);
        compare_with_getopt(operation->options, &words);
        explained(request_check_start(operation, &words, end != WORDS_AFTER_WORD, &error), &error);
    }
    if (end >= 0 && end != WORDS_IN_QUOTE && check_request(operation, &words, file))
        check_starts(operation, line, length);
    buf_free(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *end = text + size, *newline = memchr(text, '\n', size);
    const char *line_end = newline ? newline : end, *rest = newline ? newline + 1 : end;
    const char *space = memchr(text, ' ', (size_t)(line_end - text));
    char name[16] = "";
    if (space)
        memcpy(name, text, min_u64((size_t)(space - text), sizeof name - 1));
    const struct operation *operation = operation_find(name);
    const char *line = space && operation ? space + 1 : text;
    check_line(operation ? operation : &operation_grep, line, (size_t)(line_end - line),
               (struct attachment){rest, (size_t)(end - rest)});
    return 0;
}
