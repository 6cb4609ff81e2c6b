/* The automaton for a set of fixed strings. */
#pragma once

#include "match/match.h"

/* Takes every pattern as a plain string. Fails with -E2BIG or -ENOMEM. */
int fixed_compile(const struct match_spec *spec, struct automaton *automaton);
