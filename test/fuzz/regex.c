/*
 * The input is letters for options, a space, patterns, a tab and lines of text. The letters are
 * grep's "EFPiwxvz", 'u' for UTF-8, 'n' if a NUL ends a line too, 'l' to try the loose automaton,
 * and 't' to repeat the patterns until strings go into a trie.
 *
 * The device's automaton and the processor's finder are held against a walk of the pattern's tree.
 * glibc's engine is left out: it may crash or never end, which is why it runs in a helper.
 */
#include <errno.h>

#include "fuzz.h"
#include "grep/grep_abi.h"
#include "regex_reference.h"
#include "tools/grep/match/finders/finder.h"

#define TRIE_BYTES 512
#define QUESTIONS 4 /* of the watch, before the work is cancelled */

struct trial {
    struct program plain; /* the patterns as given, with a tree */
    struct program program;
    struct automaton automaton, loose;
    struct finder *finder;
    bool exact;
    unsigned questions;
};

static int stopped(void *context)
{
    struct trial *trial = context;
    return ++trial->questions > QUESTIONS ? -ECANCELED : 0;
}

/* Also checks, as it runs, that the automaton keeps the rules of grep_abi.h. */
static bool selects(const struct automaton *automaton, const struct match_line *line, char end)
{
    uint64_t state = line->length % 2 ? GREP_SELECTED : GREP_PASSED;
    REQUIRE(automaton->bytes <= AUTOMATON_MAX_BYTES);
    REQUIRE(automaton->class_count || automaton->state_count <= GREP_SMALL_STATES);
    for (size_t i = 0; i < line->length; i++) {
        state = automaton_step(automaton, state, (uint8_t)line->text[i]);
        REQUIRE(state >= GREP_FIRST_FREE_STATE &&
                (automaton->bit_parallel || state < automaton->state_count));
        REQUIRE(automaton_step(automaton, GREP_SKIPPING, (uint8_t)line->text[i]) == GREP_SKIPPING);
    }
    REQUIRE(automaton_step(automaton, GREP_SKIPPING, (uint8_t)end) == GREP_PASSED);
    state = automaton_step(automaton, state, (uint8_t)end);
    REQUIRE(state == GREP_PASSED || state == GREP_SELECTED);
    return state == GREP_SELECTED;
}

/* Each is a match. Where no option rules any out, it is the leftmost and then the longest. */
static void check_spans(struct reference *reference, const struct buf *spans)
{
    const struct matcher_spec *spec = &reference->program->spec;
    const struct match_span *span = BUF_ITEMS(spans, struct match_span);
    size_t count = BUF_COUNT(spans, struct match_span), next = 0;
    for (size_t at = 0; at < reference->length;) {
        uint64_t ends = reference_ends(reference, at) & ~PLACE(at);
        if (reference->gave_up)
            return;
        if (next == count || span[next].start != at) {
            REQUIRE(!ends || spec->words || spec->whole_lines);
            at++;
            continue;
        }
        at = span[next++].end;
        REQUIRE(at <= reference->length && ends & PLACE(at));
        REQUIRE(ends >> at == 1 || spec->words);
    }
    REQUIRE(next == count);
}

static void check_line(struct trial *trial, struct match_line line)
{
    const struct matcher_spec *spec = &trial->program.spec;
    bool candidate = selects(&trial->automaton, &line, spec->line_end);
    struct reference reference = {&trial->plain, line.text, .length = line.length};
    bool expected = reference_matches(&reference) != spec->invert;
    if (reference.gave_up)
        return;
    /* With a back-reference the tree, and so the reference, only picks candidates. */
    REQUIRE(trial->exact ? candidate == expected : candidate || !expected);
    REQUIRE(!trial->loose.table || selects(&trial->loose, &line, spec->line_end) || !expected);
    struct buf spans = {0};
    int status = trial->finder ? finder_examine(trial->finder, &line, false, &spans) : -ECANCELED;
    if (status) {
        REQUIRE(status == -ECANCELED);
        finder_free(trial->finder);
        trial->finder = NULL;
    } else {
        REQUIRE(line.selected == expected);
        REQUIRE(line.span_count == BUF_COUNT(&spans, struct match_span));
        if (line.selected != spec->invert)
            check_spans(&reference, &spans);
    }
    buf_free(&spans);
}

static void check_lines(struct trial *trial, const char *text, const char *end)
{
    const struct matcher_spec *spec = &trial->program.spec;
    for (const char *at = text; at <= end; at++) {
        if (at < end && *at != spec->line_end && (*at || !spec->nul_ends_lines))
            continue;
        size_t length = min_u64((size_t)(at - text), REFERENCE_MAX_LENGTH);
        char *copy = exact_copy(text, length);
        check_line(trial, (struct match_line){.text = copy, .length = length});
        free(copy);
        text = at + 1;
    }
}

static int compile_loose(struct trial *trial)
{
    struct decoder decoder;
    int status = decoder_build(&decoder, &trial->plain.alphabet);
    if (!status)
        status = table_from_tree(&trial->plain, &decoder, true, UINT32_MAX, &trial->loose);
    decoder_free(&decoder);
    return status;
}

static int compile(struct trial *trial, bool loose)
{
    int status = program_prepare(&trial->plain);
    if (!status)
        status = program_prepare(&trial->program);
    if (!status)
        status = program_compile(&trial->program, &trial->automaton, &trial->exact);
    if (!status && loose && !trial->plain.spec.invert)
        status = compile_loose(trial);
    if (!status && !trial->program.pattern.library_selects)
        status = finder_open(&trial->program, &trial->finder);
    REQUIRE(!status || status == -E2BIG || (status == -ECANCELED && trial->questions > QUESTIONS));
    return status;
}

static int parse(struct program *program, struct matcher_spec spec, const struct buf *patterns)
{
    struct error error = {""};
    struct buf warnings = {0};
    spec.patterns = patterns->data;
    spec.length = patterns->length;
    int status = explained(program_parse(program, &spec, &warnings, &error), &error);
    REQUIRE(!status || ((status == -EINVAL || status == -E2BIG) && !warnings.length));
    REQUIRE(!status || spec.syntax != MATCH_FIXED);
    buf_free(&warnings);
    return status;
}

static struct matcher_spec read_options(const char *letters, struct trial *trial)
{
    return (struct matcher_spec){
        .syntax = strchr(letters, 'E')   ? MATCH_EXTENDED
                  : strchr(letters, 'F') ? MATCH_FIXED
                  : strchr(letters, 'P') ? MATCH_PERL
                                         : MATCH_BASIC,
        .invert = strchr(letters, 'v'),
        .ignore_case = strchr(letters, 'i'),
        .words = strchr(letters, 'w'),
        .whole_lines = strchr(letters, 'x'),
        .utf8 = strchr(letters, 'u'),
        .line_end = strchr(letters, 'z') ? '\0' : '\n',
        .nul_ends_lines = strchr(letters, 'n'),
        .want_spans = true,
        .stopped = stopped,
        .context = trial,
    };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *input = (const char *)data, *end = input + size, *space = memchr(input, ' ', size);
    const char *tab = space ? memchr(space, '\t', (size_t)(end - space)) : NULL;
    char letters[12] = "";
    if (!tab || tab - space > TRIE_BYTES)
        return 0;
    memcpy(letters, input, min_u64((size_t)(space - input), sizeof letters - 1));
    struct trial trial = {0};
    struct matcher_spec spec = read_options(letters, &trial);
    struct buf patterns = {0}, repeated = {0};
    buf_add(&patterns, space + 1, (size_t)(tab - space - 1));
    buf_add_char(&patterns, '\n');
    if (!parse(&trial.plain, spec, &patterns)) {
        do
            buf_add(&repeated, patterns.data, patterns.length);
        while (strchr(letters, 't') && trial.plain.pattern.plain && repeated.length <= TRIE_BYTES);
        REQUIRE(!parse(&trial.program, spec, &repeated));
        if (!compile(&trial, strchr(letters, 'l')))
            check_lines(&trial, tab + 1, end);
    }
    finder_free(trial.finder);
    automaton_free(&trial.automaton);
    automaton_free(&trial.loose);
    program_free(&trial.program);
    program_free(&trial.plain);
    buf_free(&patterns);
    buf_free(&repeated);
    return 0;
}
