#include "tools/grep/match/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Building a DFA of so many states takes about a millisecond. */
#define QUICK_STATES 400U

int program_parse(struct program *program, const struct matcher_spec *spec, struct buf *warnings,
                  struct error *error)
{
    char *patterns = malloc(spec->length + 1);
    *program = (struct program){.spec = *spec, .watch = {spec->stopped, spec->context, 0, 0}};
    program->spec.patterns = patterns;
    program->spec.caller = NULL;
    program->spec.words &= !spec->whole_lines;
    if (!patterns)
        return error_no_memory(error);
    if (spec->length)
        memcpy(patterns, spec->patterns, spec->length);
    return pattern_parse(&program->pattern, &program->spec, warnings, error);
}

int program_prepare(struct program *program)
{
    struct pattern *pattern = &program->pattern;
    int status = trie_add_sets(pattern, program->spec.ignore_case, &program->watch);
    if (!status)
        status = alphabet_build(&program->alphabet, pattern, &program->spec, &program->watch);
    if (!status && !pattern->root)
        status = trie_build(&program->trie, &pattern->strings, &program->alphabet, &program->watch);
    return status;
}

static int select_all_lines(struct program *program, struct automaton *automaton)
{
    struct decoder decoder = {.class_count = 2};
    for (uint32_t byte = 0; byte < BYTE_VALUES; byte++)
        decoder.symbols[byte] = program->alphabet.low[byte] != END_CLASS;
    int status = automaton_begin(automaton,
                                 &(struct automaton_shape){&decoder, AUTOMATON_MATCHED + 1, 0, 0});
    if (status)
        return status;
    memcpy(automaton_row(automaton, GREP_PASSED), automaton_row(automaton, AUTOMATON_MATCHED),
           decoder.class_count * sizeof(uint32_t));
    return automaton_finish(automaton, &program->watch);
}

/* Makes a DFA, unless that would be large and a bit-parallel automaton can do the work. */
static int compile_tree(struct program *program, const struct decoder *decoder,
                        struct automaton *automaton)
{
    int status = table_from_tree(program, decoder, false, QUICK_STATES, automaton);
    if (status == -E2BIG)
        status = table_from_positions(program, decoder, automaton);
    return status == -E2BIG ? table_from_tree(program, decoder, false, UINT32_MAX, automaton)
                            : status;
}

/* Fails with -E2BIG if no automaton can do better than to select every line. */
static int compile_with(struct program *program, const struct decoder *decoder,
                        struct automaton *automaton, bool *exact)
{
    if (!program->pattern.root)
        return table_from_trie(program, decoder, automaton, exact);
    *exact = !program->pattern.library_selects;
    if (!*exact && (program->spec.invert || program->pattern.library_finds_more))
        return -E2BIG;
    int status = compile_tree(program, decoder, automaton);
    if (status != -E2BIG || program->spec.invert)
        return status;
    *exact = false;
    return table_from_tree(program, decoder, true, UINT32_MAX, automaton);
}

int program_compile(struct program *program, struct automaton *automaton, bool *exact)
{
    struct decoder decoder;
    int status = decoder_build(&decoder, &program->alphabet);
    if (!status)
        status = compile_with(program, &decoder, automaton, exact);
    decoder_free(&decoder);
    if (status != -E2BIG)
        return status;
    *exact = false;
    return select_all_lines(program, automaton);
}

void program_free(struct program *program)
{
    free((char *)program->spec.patterns);
    pattern_free(&program->pattern);
    alphabet_free(&program->alphabet);
    trie_free(&program->trie);
}

int program_explain(int status, struct error *error)
{
    if (status == -ENOMEM)
        return error_no_memory(error);
    if (status == -E2BIG)
        return pattern_too_large(error);
    if (status == -EOVERFLOW)
        return error_set(error, -E2BIG, "a line has more than %u matches; leave out -o and --color",
                         MATCHER_MAX_SPANS);
    return status ? error_set(error, status, "%s", strerror(-status)) : 0;
}
