/*
 * The subset construction, a transition at a time. A state is the kind of the last character and
 * the steps that followed it. Assertions are settled once the next character is known, so a
 * transition says whether a match ended just before its character.
 */
#pragma once

#include "tools/grep/match/nfa.h"

enum dfa_mode {
    DFA_ANCHORED, /* matches start where the run does; state 0 is dead */
    DFA_ANYWHERE, /* state 0 starts a line */
    DFA_FIRST,    /* likewise, but a transition that finds a match has no state */
};

/* A transition is twice the next state, plus this. */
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

    /* Where the last state that was worked on leads without reading. */
    int open_state;
    enum char_kind open_kind;
    bool open_accepts;
    uint32_t *open, open_count;

    uint32_t *marks, mark, *work;
};

/* Whatever returns an int below fails with -ENOMEM or as the watch says. */

int dfa_begin(struct dfa *dfa, enum dfa_mode mode, struct watch *watch);
void dfa_free(struct dfa *dfa);

/* For DFA_ANCHORED: the state that starts a match after a character of this kind. */
int dfa_start(struct dfa *dfa, enum char_kind before);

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
