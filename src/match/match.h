/* Turning patterns into a line automaton. */
#pragma once

#include "match/automaton.h"
#include "util/log.h"

struct match_spec {
    const char *patterns; /* each followed by a newline */
    size_t length;
    bool fixed;          /* else they are basic regular expressions */
    bool invert;         /* select the lines that match none */
    bool nul_ends_lines; /* as well as a newline */
};

/*
 * Fails with -EINVAL for a pattern that it cannot take, -E2BIG past AUTOMATON_MAX_BYTES, or
 * -ENOMEM. Call automaton_free() either way.
 */
int match_compile(const struct match_spec *spec, struct automaton *automaton, struct error *error);
