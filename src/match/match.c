#include "match/match.h"

#include "match/program.h"

int match_compile(const struct match_spec *spec, struct automaton *automaton, struct error *error)
{
    struct matcher_spec full = {
        spec->patterns, spec->length,     spec->fixed ? MATCH_FIXED : MATCH_BASIC,
        spec->invert,   .line_end = '\n', .nul_ends_lines = spec->nul_ends_lines};
    struct program program;
    bool exact;
    *automaton = (struct automaton){0};
    int status = program_parse(&program, &full, NULL, error);
    if (!status)
        status = program_explain(program_prepare(&program), error);
    if (!status)
        status = program_explain(program_compile(&program, automaton, &exact), error);
    program_free(&program);
    return status;
}
