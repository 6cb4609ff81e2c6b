/* PCRE2, set up and called as GNU grep 3.8 does. */
#define PCRE2_CODE_UNIT_WIDTH 8

#include <errno.h>
#include <pcre2.h>
#include <stdlib.h>

#include "tools/grep/match/finders/finder.h"

#define MATCH_LIMIT 10000000U /* PCRE2's usual default, which a build of it may change */
#define FIRST_STACK_BYTES (32 * KIB)
#define BACKTRACK_BYTES (512 * MIB) /* of stack for the JIT, and of heap without it */

struct perl_finder {
    struct finder base;
    /*
     * The JIT of PCRE2 10.42 lets \D, \S and \W miss all but ASCII if it is told to allow invalid
     * UTF-8. So `tolerant`, which does, gets only the lines that need it.
     */
    pcre2_code *strict, *tolerant;
    const pcre2_code *code; /* for this line */
    struct buf copy;
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
};

static int explain(int code, struct error *error)
{
    PCRE2_UCHAR message[sizeof error->text];
    if (code == PCRE2_ERROR_NOMEMORY)
        return error_no_memory(error);
    if (code == PCRE2_ERROR_MATCHLIMIT)
        return error_set(error, -E2BIG, "exceeded PCRE's backtracking limit; simplify the pattern");
    if (code == PCRE2_ERROR_JIT_STACKLIMIT || code == PCRE2_ERROR_HEAPLIMIT)
        return error_set(error, -E2BIG, "exceeded PCRE's limit of %u MiB; simplify the pattern",
                         (unsigned)(BACKTRACK_BYTES / MIB));
    if (pcre2_get_error_message(code, message, sizeof message) == PCRE2_ERROR_BADDATA)
        return error_set(error, -EINVAL, "internal PCRE error: %d", code);
    return error_set(error, -EINVAL, "%s", (const char *)message);
}

static bool starts_no_char(uint8_t byte)
{
    return (byte >= ASCII_END && byte < 0xc2) || byte > 0xfd;
}

static int begin(struct finder *base)
{
    struct perl_finder *finder = (struct perl_finder *)base;
    bool invalid = finder->tolerant && utf8_valid_prefix(base->text, base->length) < base->length;
    finder->code = invalid ? finder->tolerant : finder->strict;
    if (!invalid)
        return 0;
    /* The JIT may read past an invalid line, so that gets the line end that GNU grep's would have.
     */
    buf_truncate(&finder->copy, 0);
    buf_add(&finder->copy, base->text, base->length);
    buf_add(&finder->copy, (char[UTF8_MAX_BYTES]){base->program->spec.line_end}, UTF8_MAX_BYTES);
    base->text = finder->copy.data;
    return finder->copy.failed ? -ENOMEM : 0;
}

static int find(struct finder *base, size_t from, struct match_span *span)
{
    struct perl_finder *finder = (struct perl_finder *)base;
    const uint8_t *text = (const uint8_t *)base->text;
    size_t cut = 0;
    while (base->program->spec.utf8 && from < base->length && starts_no_char(text[from]))
        cut = ++from;
    bool checked = finder->tolerant && finder->code == finder->strict;
    int found = pcre2_match(finder->code, text + cut, base->length - cut, from - cut,
                            (from ? PCRE2_NOTBOL : 0) | (checked ? PCRE2_NO_UTF_CHECK : 0),
                            finder->data, finder->context);
    if (found < 0)
        return found == PCRE2_ERROR_NOMATCH ? 0 : explain(found, &base->failure);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(finder->data);
    size_t start = clamp_u64(cut + bounds[0], from, base->length);
    *span = (struct match_span){(uint32_t)start,
                                (uint32_t)clamp_u64(cut + bounds[1], start, base->length)};
    return 1;
}

static void release(struct finder *base)
{
    struct perl_finder *finder = (struct perl_finder *)base;
    buf_free(&finder->copy);
    pcre2_code_free(finder->strict);
    pcre2_code_free(finder->tolerant);
    pcre2_match_data_free(finder->data);
    pcre2_match_context_free(finder->context);
    pcre2_jit_stack_free(finder->stack);
}

static int compile(struct perl_finder *finder, uint32_t options, pcre2_code **out,
                   struct error *error)
{
    const struct matcher_spec *spec = &finder->base.program->spec;
    options |= PCRE2_DOLLAR_ENDONLY | (spec->ignore_case ? PCRE2_CASELESS : 0) |
               (spec->utf8 ? PCRE2_UTF : 0);
    struct buf text = {0};
    buf_add_string(&text, spec->words ? "(?<!\\w)(?:" : "");
    buf_add(&text, spec->patterns, finder->base.program->pattern.perl_bytes);
    buf_add_string(&text, spec->words ? ")(?!\\w)" : "");
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    int code = PCRE2_ERROR_NOMEMORY;
    if (context && !text.failed) {
        pcre2_set_compile_extra_options(context, spec->whole_lines ? PCRE2_EXTRA_MATCH_LINE : 0);
        pcre2_set_newline(context, PCRE2_NEWLINE_LF);
        *out = pcre2_compile((PCRE2_SPTR)buf_string(&text), text.length, options, &code,
                             &(PCRE2_SIZE){0}, context);
    }
    pcre2_compile_context_free(context);
    buf_free(&text);
    if (!*out)
        return explain(code, error);
    /* Where the JIT is missing or not allowed, PCRE2 interprets the pattern. */
    if (pcre2_jit_compile(*out, PCRE2_JIT_COMPLETE) || finder->stack)
        return 0;
    finder->stack = pcre2_jit_stack_create(FIRST_STACK_BYTES, BACKTRACK_BYTES, NULL);
    return finder->stack ? 0 : error_no_memory(error);
}

int finder_open_perl(struct program *program, struct finder **out, struct error *error)
{
    static const struct finder_ops ops = {begin, find, NULL, release, true};
    struct perl_finder *finder = calloc(1, sizeof *finder);
    *out = (struct finder *)finder;
    if (!finder)
        return error_no_memory(error);
    finder->base = (struct finder){.ops = &ops, .program = program};
    int status = compile(finder, 0, &finder->strict, error);
    if (!status && program->spec.utf8)
        status = compile(finder, PCRE2_MATCH_INVALID_UTF, &finder->tolerant, error);
    if (status)
        return status;
    finder->data = pcre2_match_data_create(1, NULL);
    finder->context = pcre2_match_context_create(NULL);
    if (!finder->data || !finder->context)
        return error_no_memory(error);
    pcre2_set_match_limit(finder->context, MATCH_LIMIT);
    pcre2_set_heap_limit(finder->context, BACKTRACK_BYTES / KIB);
    pcre2_jit_stack_assign(finder->context, NULL, finder->stack);
    return 0;
}
