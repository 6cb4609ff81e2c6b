/* Running a matcher over text on the host, as the grep job does with a device. */
#pragma once

#include <string.h>

#include "fixture.h"
#include "grep/grep_abi.h"
#include "tools/grep/match/matcher.h"

static struct error error;

static inline struct matcher *build_matcher(struct matcher_spec spec)
{
    struct matcher *matcher;
    struct buf warnings = {0};
    spec.caller = spec.caller ? spec.caller : &fixture_root;
    if (matcher_create(&spec, &matcher, &warnings, &error) || matcher_build(matcher, &error))
        fail_msg("%s", error.text);
    buf_free(&warnings);
    return matcher;
}

/* Also checks, as it runs, that the automaton keeps the rules of grep_abi.h. */
static inline bool automaton_selects(const struct automaton *automaton, const char *text,
                                     size_t length, char line_end)
{
    uint64_t state = length % 2 ? GREP_SELECTED : GREP_PASSED, skipping = GREP_SKIPPING;
    for (size_t i = 0; i < length; i++) {
        state = automaton_step(automaton, state, (uint8_t)text[i]);
        skipping = automaton_step(automaton, skipping, (uint8_t)text[i]);
        assert_true(state >= GREP_FIRST_FREE_STATE);
        assert_true(automaton->bit_parallel || state < automaton->state_count);
    }
    assert_int_equal(skipping, GREP_SKIPPING);
    assert_int_equal(automaton_step(automaton, skipping, (uint8_t)line_end), GREP_PASSED);
    state = automaton_step(automaton, state, (uint8_t)line_end);
    assert_in_range(state, GREP_PASSED, GREP_SELECTED);
    return state == GREP_SELECTED;
}
