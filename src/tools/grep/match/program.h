/*
 * A program is the parsed patterns and all that is derived from them. The matcher and the helper
 * process each have one.
 */
#pragma once

#include "tools/grep/match/automata/decoder.h"
#include "tools/grep/match/automata/trie.h"

/* All zeros may be freed. */
struct program {
    struct matcher_spec spec; /* with its own copy of the patterns, and no caller */
    struct watch watch;
    struct pattern pattern;
    struct alphabet alphabet;
    struct trie trie; /* if the pattern has no tree */
};

/* Fails as matcher_create() does. `warnings` may be NULL. Call program_free() either way. */
int program_parse(struct program *program, const struct matcher_spec *spec, struct buf *warnings,
                  struct error *error);

/* The functions below fail with -E2BIG, -ENOMEM or the watch's error. */

/* Builds the alphabet and the trie. */
int program_prepare(struct program *program);

/* Builds the automaton. If `*exact` is false, it selects more lines than the patterns do. */
int program_compile(struct program *program, struct automaton *automaton, bool *exact);

void program_free(struct program *program);

/* Puts such a failure into words in `error`, and returns the errno to report. */
int program_explain(int status, struct error *error);

/* The ways to build an automaton, in table_dfa.c, table_nfa.c and table_trie.c. */
int table_from_tree(struct program *program, const struct decoder *decoder, bool loose,
                    uint32_t max_states, struct automaton *automaton);
int table_from_positions(struct program *program, const struct decoder *decoder,
                         struct automaton *automaton);
int table_from_trie(struct program *program, const struct decoder *decoder,
                    struct automaton *automaton, bool *exact);
