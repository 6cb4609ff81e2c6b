#include "tools/grep/match/matcher.h"

#include <errno.h>
#include <stdlib.h>

#include "base/size.h"
#include "tools/grep/match/finders/finder.h"
#include "tools/grep/match/finders/helper.h"

struct matcher {
    struct program program;
    struct caller caller;
    struct automaton automaton;
    bool exact;
    bool borrows; /* the fields above are a shallow copy of another matcher's */

    /* Each is started when first needed. */
    struct finder *finder;
    struct child helper;
};

int matcher_create(const struct matcher_spec *spec, struct matcher **out, struct buf *warnings,
                   struct error *error)
{
    struct matcher *matcher = calloc(1, sizeof *matcher);
    int status = !matcher || caller_copy(&matcher->caller, spec->caller)
                     ? error_no_memory(error)
                     : program_parse(&matcher->program, spec, warnings, error);
    if (status)
        matcher_free(matcher);
    *out = status ? NULL : matcher;
    return status;
}

int matcher_build(struct matcher *matcher, struct error *error)
{
    int status = program_prepare(&matcher->program);
    if (!status)
        status = program_compile(&matcher->program, &matcher->automaton, &matcher->exact);
    if (status || !matcher->program.pattern.library_checks)
        return program_explain(status, error);
    /* Now, since a bad pattern must be reported even if no line is a candidate. */
    return helper_start(&matcher->helper, &matcher->program, &matcher->caller, matcher->exact,
                        error);
}

struct matcher *matcher_share(const struct matcher *matcher)
{
    struct matcher *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *matcher;
    copy->borrows = true;
    copy->finder = NULL;
    copy->helper = (struct child){0};
    return copy;
}

void matcher_free(struct matcher *matcher)
{
    if (!matcher)
        return;
    helper_stop(&matcher->helper);
    finder_free(matcher->finder);
    if (!matcher->borrows) {
        automaton_free(&matcher->automaton);
        program_free(&matcher->program);
        caller_free(&matcher->caller);
    }
    free(matcher);
}

const struct automaton *matcher_automaton(const struct matcher *matcher, bool *exact)
{
    *exact = matcher->exact;
    return &matcher->automaton;
}

static int run_automaton(struct matcher *matcher, struct match_line *line)
{
    const struct automaton *automaton = &matcher->automaton;
    uint64_t state = GREP_PASSED;
    int status = 0;
    for (size_t at = 0; !status && at < line->length;) {
        size_t end = min_u64(at + WATCH_STEPS, line->length);
        status = watch_count(&matcher->program.watch, end - at);
        for (; at < end; at++)
            state = automaton_step(automaton, state, (uint8_t)line->text[at]);
    }
    state = automaton_step(automaton, state, (uint8_t)matcher->program.spec.line_end);
    line->selected = state == GREP_SELECTED;
    return status;
}

static int find_spans(struct matcher *matcher, struct match_line *lines, size_t count,
                      struct buf *spans)
{
    int status = matcher->finder ? 0 : finder_open(&matcher->program, &matcher->finder);
    for (size_t i = 0; !status && i < count; i++)
        status = finder_examine(matcher->finder, &lines[i], true, spans);
    if (status) {
        finder_free(matcher->finder);
        matcher->finder = NULL;
    }
    return status;
}

int matcher_examine(struct matcher *matcher, struct match_line *lines, size_t count,
                    struct buf *spans, struct error *error)
{
    struct program *program = &matcher->program;
    int status = 0;
    buf_truncate(spans, 0);
    for (size_t i = 0; !status && i < count; i++) {
        lines[i].selected = lines[i].scanned && matcher->exact;
        lines[i].first_span = lines[i].span_count = 0;
        if (lines[i].length > MATCHER_LINE_BYTES)
            return error_set(error, -E2BIG, "a line exceeds %s, too long for this search",
                             size_format(MATCHER_LINE_BYTES).text);
        if (matcher->exact && !lines[i].scanned)
            status = run_automaton(matcher, &lines[i]);
    }
    if (status || !count || (matcher->exact && !program->spec.want_spans))
        return program_explain(status, error);
    if (matcher->exact && !program->pattern.library_finds)
        return program_explain(find_spans(matcher, lines, count, spans), error);
    if (!matcher->helper.pid)
        status = helper_start(&matcher->helper, program, &matcher->caller, matcher->exact, error);
    return status ? status : helper_examine(&matcher->helper, program, lines, count, spans, error);
}
