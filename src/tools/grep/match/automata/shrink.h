/* Converts an automaton from the large table to the small one, which runs several times faster. */
#pragma once

#include "tools/grep/match/automata/automaton.h"

/* Leaves the automaton as it is if it has too many states. Fails as automaton_finish() does. */
int shrink_automaton(struct automaton *automaton, struct watch *watch);
