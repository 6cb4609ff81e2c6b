/* A matcher with no automaton: it walks a pattern's tree with a bit for each place in the line. */
#pragma once

#include "tools/grep/match/program.h"

#define REFERENCE_MAX_LENGTH 63
#define REFERENCE_MAX_VISITS 5000
#define PLACE(at) ((uint64_t)1 << (at))

/* Set the first three fields, and call reference_matches() first. */
struct reference {
    const struct program *program;
    const char *text;
    size_t length;
    bool gave_up; /* nested repetitions took too long, and no answer counts */

    /* For each place between characters. */
    uint64_t places;
    struct reference_place {
        uint32_t code;
        size_t next;
        enum char_kind before, after;
    } at[REFERENCE_MAX_LENGTH + 1];
    unsigned visits;
};

static inline bool reference_set_has(const struct pattern *pattern, uint32_t set, uint32_t code)
{
    size_t words;
    const uint32_t *bounds = intern_get(&pattern->sets, set, &words);
    for (size_t i = 0; i < words; i += 2)
        if (code >= bounds[i] && code < bounds[i + 1])
            return true;
    return false;
}

static inline uint64_t reference_assert(const struct reference *reference, uint32_t mask,
                                        uint64_t from)
{
    for (uint64_t left = from; left; left &= left - 1) {
        int at = __builtin_ctzll(left);
        if (!(mask & KIND_PAIR(reference->at[at].before, reference->at[at].after)))
            from &= ~PLACE(at);
    }
    return from;
}

static inline uint64_t reference_walk(struct reference *reference, uint32_t index, uint64_t from);

static inline uint64_t reference_repeat(struct reference *reference, const struct node *node,
                                        uint64_t from)
{
    uint64_t to = 0;
    for (unsigned round = 0;; round++) {
        to |= round >= node->min ? from : 0;
        if (round == node->max)
            return to;
        uint64_t further = reference_walk(reference, node->value, from);
        if (further == from)
            return to | from;
        from = further;
    }
}

/* Where the node can end, if it starts at any of `from`. */
static inline uint64_t reference_walk(struct reference *reference, uint32_t index, uint64_t from)
{
    const struct pattern *pattern = &reference->program->pattern;
    const struct node *node = pattern_node(pattern, index);
    uint64_t to = 0;
    reference->gave_up |= ++reference->visits > REFERENCE_MAX_VISITS;
    if (!from || reference->gave_up)
        return 0;
    switch (node->type) {
    case NODE_SET:
        for (from &= ~PLACE(reference->length); from; from &= from - 1) {
            const struct reference_place *place = &reference->at[__builtin_ctzll(from)];
            to |= reference_set_has(pattern, node->value, place->code) ? PLACE(place->next) : 0;
        }
        return to;
    case NODE_ASSERT:
        return reference_assert(reference, node->value, from);
    case NODE_ANYTHING:
        return reference->places & (from | -from);
    case NODE_SEQUENCE:
        for (uint32_t child = node->value; child; child = pattern_node(pattern, child)->next)
            from = reference_walk(reference, child, from);
        return from;
    case NODE_CHOICE:
        for (uint32_t child = node->value; child; child = pattern_node(pattern, child)->next)
            to |= reference_walk(reference, child, from);
        return to;
    default:
        return reference_repeat(reference, node, from);
    }
}

/* Where the matches that start there end, whatever -w and -x say. */
static inline uint64_t reference_ends(struct reference *reference, size_t start)
{
    return reference_walk(reference, reference->program->pattern.root,
                          reference->places & PLACE(start));
}

static inline bool reference_matches(struct reference *reference)
{
    const struct program *program = reference->program;
    for (size_t at = 0, next = 0; at < reference->length; at = next) {
        struct reference_place *place = &reference->at[at];
        place->code = char_next(reference->text, reference->length, &next, program->pattern.utf8);
        place->next = next;
        place->after = reference->at[next].before =
            alphabet_kind(&program->alphabet, alphabet_class(&program->alphabet, place->code));
        reference->places |= PLACE(at);
    }
    reference->places |= PLACE(reference->length);
    bool lines = program->spec.whole_lines, words = program->spec.words;
    uint32_t starts = lines ? BEFORE_IS(KIND_EDGE) : words ? ~BEFORE_IS(KIND_WORD) : ~0U;
    uint32_t ends = lines ? AFTER_IS(KIND_EDGE) : words ? ~AFTER_IS(KIND_WORD) : ~0U;
    uint64_t from = reference_assert(reference, starts, reference->places);
    return reference_assert(reference, ends,
                            reference_walk(reference, program->pattern.root, from));
}
