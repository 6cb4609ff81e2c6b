/*
 * The prefix of a pattern says which bytes a match can have at each of its first few places. A
 * search for it (shift-or) is several times quicker than a DFA, and leaves few starts to try.
 */
#pragma once

#include "tools/grep/match/automata/nfa.h"

struct prefix {
    unsigned length;              /* no match is shorter; 0 if a match may be empty */
    uint32_t barred[BYTE_VALUES]; /* for each byte, a bit for each place where it cannot be */
};

/* From a forward NFA. Fails with -ENOMEM. */
int prefix_build(struct prefix *prefix, const struct nfa *nfa);

/*
 * Returns the first offset from `from` on where a match may start, or `length` if there is none.
 * The prefix must not be empty, and each character of the text must be one byte.
 */
size_t prefix_find(const struct prefix *prefix, const char *text, size_t from, size_t length);
