/*
 * The subset construction, one transition at a time. A state is the kind of the last character and
 * the set of NFA steps that follow it. Assertions are evaluated once the next character is known,
 * so a transition says whether a match ended just before its character.
 */
#pragma once

#include "tools/grep/match/automata/nfa.h"

enum dfa_mode {
    DFA_ANCHORED, /* a match must start where the run does; state 0 is dead */
    DFA_ANYWHERE, /* a match may start anywhere; state 0 starts a line */
    DFA_FIRST,    /* like DFA_ANYWHERE, but a transition that finds a match has no next state */
};

/* A transition is twice the next state, plus this bit if a match has ended. */
#define DFA_ACCEPTS 1

#ifndef DFA_MAX_STATES /* the fuzz target lowers it */
#define DFA_MAX_STATES 30000U
#endif
#define DFA_MAX_BYTES (16 * MIB)

/* All zeros may be freed. */
struct dfa {
    struct nfa nfa; /* for the caller to build */
    enum dfa_mode mode;
    struct watch *watch;
    struct intern states;
    struct buf rows; /* a transition for each state and class, or -1 */
    int starts[KIND_COUNT];

    /*
     * A cache of the last epsilon closure: the steps that `open_state` reaches without reading,
     * before a character of `open_kind`.
     */
    int open_state;
    enum char_kind open_kind;
    bool open_accepts;
    uint32_t *open, open_count;

    uint32_t *marks, mark, *work;
};

/* The functions below that can fail give -ENOMEM or the watch's error. */

int dfa_begin(struct dfa *dfa, enum dfa_mode mode, struct watch *watch);
void dfa_free(struct dfa *dfa);

/* For DFA_ANCHORED: the state that starts a match after a character of this kind. */
int dfa_start(struct dfa *dfa, enum char_kind before);

/* Computes, stores and returns the transition. */
int dfa_work_out(struct dfa *dfa, int state, uint32_t class_id);

/* The transition, or -1 if it has yet to be worked out. */
static inline int dfa_known(const struct dfa *dfa, int state, uint32_t class_id)
{
    return BUF_ITEMS(&dfa->rows, int)[(size_t)state * dfa->nfa.alphabet->count + class_id];
}

static inline bool dfa_is_full(const struct dfa *dfa)
{
    return dfa->states.count > DFA_MAX_STATES ||
           dfa->rows.length + dfa->states.words.length > DFA_MAX_BYTES;
}

/* Forgets all states but this one, and returns its new number. */
int dfa_keep_only(struct dfa *dfa, int state);
