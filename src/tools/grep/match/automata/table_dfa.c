/* Builds the line automaton of a tree, by working out all transitions of its DFA. */
#include <errno.h>

#include "tools/grep/match/automata/dfa.h"
#include "tools/grep/match/program.h"

#define MAX_WORK (1U << 27) /* steps of the watch: some tenths of a second */

static int explore(struct dfa *dfa, uint32_t max_states)
{
    /* The steps of a huge NFA miss the processor's caches, and take that much longer. */
    uint64_t limit = dfa->watch->steps + MAX_WORK / (dfa->nfa.steps.length > MIB ? 32 : 1);
    for (int state = 0; state < (int)dfa->states.count; state++) {
        for (uint32_t class_id = 0; class_id < dfa->nfa.alphabet->count; class_id++) {
            int transition = dfa_work_out(dfa, state, class_id);
            if (transition < 0)
                return transition;
            if (dfa_is_full(dfa) || dfa->states.count > max_states || dfa->watch->steps > limit)
                return -E2BIG;
        }
    }
    return 0;
}

/* Only a line end leads back to state 0, so that one becomes GREP_PASSED. */
static void fill_rows(const struct dfa *dfa, bool invert, struct automaton *automaton)
{
    for (uint32_t state = 0; state < dfa->states.count; state++) {
        uint32_t *row = automaton_row(automaton, state ? AUTOMATON_MATCHED + state : GREP_PASSED);
        for (uint32_t i = 0; i < automaton->class_count; i++) {
            uint32_t transition = (uint32_t)dfa_known(dfa, (int)state, i);
            row[i] = i == END_CLASS ? automaton_line_end_state(transition & DFA_ACCEPTS, invert)
                                    : AUTOMATON_MATCHED + transition / 2;
        }
    }
}

int table_from_tree(struct program *program, const struct decoder *decoder, bool loose,
                    uint32_t max_states, struct automaton *automaton)
{
    const struct matcher_spec *spec = &program->spec;
    struct nfa_options options = {false, spec->words, spec->whole_lines, loose};
    struct dfa dfa = {0};
    int status =
        nfa_build(&dfa.nfa, &program->pattern, &program->alphabet, options, &program->watch);
    if (!status)
        status = dfa_begin(&dfa, DFA_FIRST, &program->watch);
    if (!status)
        status = explore(&dfa, max_states);
    struct automaton_shape shape = {decoder, AUTOMATON_MATCHED + dfa.states.count, 0, spec->invert};
    if (!status)
        status = automaton_begin(automaton, &shape);
    if (!status)
        fill_rows(&dfa, spec->invert, automaton);
    dfa_free(&dfa);
    return status ? status : automaton_finish(automaton, &program->watch);
}
