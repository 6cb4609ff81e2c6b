/* glibc's regular expressions, set up as GNU grep does. */
#include <errno.h>
#include <locale.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "tools/grep/match/finders/finder.h"

struct library_finder {
    struct finder base;
    struct buf compiled; /* of regex_t */
    struct re_registers registers;
};

static int find(struct finder *base, size_t from, struct match_span *span)
{
    struct library_finder *finder = (struct library_finder *)base;
    regex_t *regex = &BUF_ITEMS(&finder->compiled, regex_t)[base->part];
    regex->not_eol = 0;
    regoff_t start = re_search(regex, base->text, (regoff_t)base->length, (regoff_t)from,
                               (regoff_t)(base->length - from), &finder->registers);
    if (start < 0)
        return start == -1 ? 0 : -ENOMEM;
    *span = (struct match_span){(uint32_t)start, (uint32_t)finder->registers.end[0]};
    return 1;
}

static int shorten(struct finder *base, size_t limit, struct match_span *span)
{
    struct library_finder *finder = (struct library_finder *)base;
    regex_t *regex = &BUF_ITEMS(&finder->compiled, regex_t)[base->part];
    regex->not_eol = 1;
    regoff_t length =
        re_match(regex, base->text, (regoff_t)limit, (regoff_t)span->start, &finder->registers);
    if (length < 0)
        return length == -1 ? 0 : -ENOMEM;
    span->end = span->start + (uint32_t)length;
    return 1;
}

static void release(struct finder *base)
{
    struct library_finder *finder = (struct library_finder *)base;
    for (size_t i = 0; i < BUF_COUNT(&finder->compiled, regex_t); i++)
        regfree(&BUF_ITEMS(&finder->compiled, regex_t)[i]);
    buf_free(&finder->compiled);
    free(finder->registers.start);
    free(finder->registers.end);
}

/* Takes patterns that each end in a newline. */
static int compile(struct library_finder *finder, const char *text, size_t length,
                   struct error *error)
{
    regex_t regex = {.fastmap = malloc(BYTE_VALUES)};
    const char *complaint = re_compile_pattern(text, length - 1, &regex);
    regex.newline_anchor = finder->base.program->spec.line_end == '\n';
    if (!complaint && BUF_PUSH(&finder->compiled, regex))
        return 0;
    regfree(&regex);
    return complaint ? error_set(error, -EINVAL, "%s", complaint) : error_no_memory(error);
}

static bool may_refer_back(const char *text, size_t length)
{
    for (size_t i = 0; i + 1 < length; i++)
        if (text[i] == '\\' && text[++i] >= '1' && text[i] <= '9')
            return true;
    return false;
}

/* Groups are numbered in each pattern anew, so one with a back-reference is compiled alone. */
static int compile_all(struct library_finder *finder, struct error *error)
{
    const struct matcher_spec *spec = &finder->base.program->spec;
    bool fixed = spec->syntax == MATCH_FIXED;
    struct buf others = {0};
    int status = 0;
    for (size_t at = 0, length; !status && at < spec->length; at += length) {
        const char *text = spec->patterns + at;
        length = (size_t)((const char *)rawmemchr(text, '\n') - text) + 1;
        if (!fixed && may_refer_back(text, length)) {
            status = compile(finder, text, length, error);
            continue;
        }
        for (size_t i = 0; i < length; i++) {
            if (fixed && text[i] && strchr("$*.[\\^", text[i]))
                buf_add_char(&others, '\\');
            buf_add_char(&others, text[i]);
        }
    }
    if (!status && others.failed)
        status = error_no_memory(error);
    if (!status && others.length)
        status = compile(finder, others.data, others.length, error);
    buf_free(&others);
    finder->base.more_parts = BUF_COUNT(&finder->compiled, regex_t) - 1;
    return status;
}

int finder_open_library(struct program *program, struct finder **out, struct error *error)
{
    static const struct finder_ops ops = {NULL, find, shorten, release, true};
    const struct matcher_spec *spec = &program->spec;
    struct library_finder *finder = calloc(1, sizeof *finder);
    *out = (struct finder *)finder;
    if (!finder)
        return error_no_memory(error);
    finder->base = (struct finder){.ops = &ops, .program = program};
    if (spec->utf8 && !setlocale(LC_ALL, UTF8_LOCALE))
        return error_set(error, -ENOTSUP, "cannot load the locale %s", UTF8_LOCALE);
    re_set_syntax((spec->syntax == MATCH_EXTENDED ? RE_SYNTAX_EGREP : RE_SYNTAX_GREP) |
                  (spec->ignore_case ? RE_ICASE : 0));
    return compile_all(finder, error);
}
