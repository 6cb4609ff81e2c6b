/* A pattern's tree as a nondeterministic automaton over the classes of its alphabet. */
#pragma once

#include "tools/grep/match/automata/alphabet.h"

enum step_type {
    STEP_ACCEPT,
    STEP_SET,    /* reads a character of the set with the number `value` */
    STEP_ANY,    /* reads any character, even a stray byte */
    STEP_ASSERT, /* `value` is the assertion's mask; see KIND_PAIR() */
    STEP_FORK,   /* goes on to both `value` and `next` */
};

struct nfa_step {
    uint32_t type, value, next;
};

struct nfa_options {
    bool backward;
    bool words, whole_lines;
    bool loose; /* match more, with fewer states: long repetitions lose their counts */
};

/* All zeros may be freed. */
struct nfa {
    const struct alphabet *alphabet;
    struct buf steps;
    uint32_t start;
    uint8_t *members; /* a bit for each set and class */
};

/* Fails with -E2BIG, -ENOMEM or the watch's error. Call nfa_free() either way. */
int nfa_build(struct nfa *nfa, const struct pattern *pattern, const struct alphabet *alphabet,
              struct nfa_options options, struct watch *watch);

void nfa_free(struct nfa *nfa);

static inline bool nfa_set_has(const struct nfa *nfa, uint32_t set, uint32_t class_id)
{
    size_t bit = (size_t)set * nfa->alphabet->count + class_id;
    return nfa->members[bit / 8] >> bit % 8 & 1;
}
