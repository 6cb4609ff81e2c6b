/*
 * The NFA is built from its end: each function is given the step that follows, and returns its
 * first.
 */
#include "tools/grep/match/automata/nfa.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_MEMBER_BYTES (64 * MIB)
#define LOOSE_COUNT 2

struct builder {
    struct nfa *nfa;
    const struct pattern *pattern;
    struct nfa_options options;
    struct watch *watch;
    uint32_t visits;
    int status;
};

static uint32_t add_step(struct builder *builder, enum step_type type, uint32_t value,
                         uint32_t next)
{
    struct buf *steps = &builder->nfa->steps;
    struct nfa_step step = {type, value, next};
    if (!builder->status && !BUF_PUSH(steps, step))
        builder->status = -ENOMEM;
    return builder->status ? 0 : (uint32_t)BUF_COUNT(steps, struct nfa_step) - 1;
}

static uint32_t add_assertion(struct builder *builder, uint32_t mask, uint32_t next)
{
    uint32_t mirrored = 0;
    for (uint32_t i = 0; i < KIND_COUNT * KIND_COUNT; i++)
        if (mask >> i & 1)
            mirrored |= KIND_PAIR(i % KIND_COUNT, i / KIND_COUNT);
    return add_step(builder, STEP_ASSERT, builder->options.backward ? mirrored : mask, next);
}

static uint32_t add_node(struct builder *builder, uint32_t index, uint32_t next);

/* Repeats a node, or with NO_NODE any character. `once` demands at least one round. */
static uint32_t add_loop(struct builder *builder, uint32_t body, bool once, uint32_t next)
{
    uint32_t fork = add_step(builder, STEP_FORK, 0, next);
    uint32_t first = body ? add_node(builder, body, fork) : add_step(builder, STEP_ANY, 0, fork);
    if (!builder->status)
        BUF_ITEMS(&builder->nfa->steps, struct nfa_step)[fork].value = first;
    return once ? first : fork;
}

static uint32_t add_repeat(struct builder *builder, const struct node *node, uint32_t next)
{
    uint32_t min = node->min, max = node->max, first = next;
    if (builder->options.loose && max > LOOSE_COUNT) {
        min = (uint32_t)min_u64(min, LOOSE_COUNT);
        max = REPEAT_ENDLESS;
    }
    if (max == REPEAT_ENDLESS) {
        first = add_loop(builder, node->value, min > 0, next);
        max = min -= min > 0;
    }
    for (; max > min && !builder->status; max--)
        first = add_step(builder, STEP_FORK, add_node(builder, node->value, first), next);
    for (; min && !builder->status; min--)
        first = add_node(builder, node->value, first);
    return first;
}

static uint32_t add_sequence(struct builder *builder, uint32_t first, uint32_t next)
{
    for (uint32_t at = first; at && !builder->status;) {
        const struct node *node = pattern_node(builder->pattern, at);
        if (builder->options.backward) {
            next = add_node(builder, at, next);
            at = node->next;
        } else {
            next = add_node(builder, node->previous, next);
            at = node->previous == first ? NO_NODE : node->previous;
        }
    }
    return next;
}

static uint32_t add_choice(struct builder *builder, uint32_t child, uint32_t next)
{
    uint32_t first = child ? add_node(builder, child, next) : add_assertion(builder, 0, next);
    while (child && (child = pattern_node(builder->pattern, child)->next))
        first = add_step(builder, STEP_FORK, add_node(builder, child, next), first);
    return first;
}

static uint32_t add_node(struct builder *builder, uint32_t index, uint32_t next)
{
    const struct node *node = pattern_node(builder->pattern, index);
    if (!builder->status)
        builder->status =
            ++builder->visits > PATTERN_MAX_NODES ? -E2BIG : watch_count(builder->watch, 1);
    if (builder->status)
        return 0;
    switch (node->type) {
    case NODE_SET:
        return add_step(builder, STEP_SET, node->value, next);
    case NODE_ASSERT:
        return add_assertion(builder, node->value, next);
    case NODE_ANYTHING:
        return add_loop(builder, NO_NODE, false, next);
    case NODE_SEQUENCE:
        return add_sequence(builder, node->value, next);
    case NODE_CHOICE:
        return add_choice(builder, node->value, next);
    default:
        return add_repeat(builder, node, next);
    }
}

struct marker {
    struct nfa *nfa;
    uint32_t set;
};

static void mark_run(uint32_t run, void *context)
{
    const struct marker *marker = context;
    const struct alphabet *alphabet = marker->nfa->alphabet;
    size_t bit = (size_t)marker->set * alphabet->count + alphabet->run_classes[run];
    marker->nfa->members[bit / 8] |= (uint8_t)(1U << bit % 8);
}

static int list_members(struct nfa *nfa, const struct pattern *pattern)
{
    size_t bytes = (size_t)pattern->sets.count * nfa->alphabet->count / 8 + 1;
    if (bytes > MAX_MEMBER_BYTES)
        return -E2BIG;
    nfa->members = calloc(bytes, 1);
    if (!nfa->members)
        return -ENOMEM;
    for (struct marker marker = {nfa, 0}; marker.set < pattern->sets.count; marker.set++)
        alphabet_each_run(nfa->alphabet, pattern, marker.set, mark_run, &marker);
    return 0;
}

int nfa_build(struct nfa *nfa, const struct pattern *pattern, const struct alphabet *alphabet,
              struct nfa_options options, struct watch *watch)
{
    *nfa = (struct nfa){.alphabet = alphabet};
    struct builder builder = {nfa, pattern, options, watch, .status = list_members(nfa, pattern)};
    bool bounded = options.words || options.whole_lines;
    uint32_t next = add_step(&builder, STEP_ACCEPT, 0, 0);
    /* These two assertions mirror each other, so they serve either direction. */
    if (bounded)
        next = add_step(&builder, STEP_ASSERT,
                        options.words ? ~AFTER_IS(KIND_WORD) : AFTER_IS(KIND_EDGE), next);
    next = add_node(&builder, pattern->root, next);
    if (bounded)
        next = add_step(&builder, STEP_ASSERT,
                        options.words ? ~BEFORE_IS(KIND_WORD) : BEFORE_IS(KIND_EDGE), next);
    nfa->start = next;
    return builder.status;
}

void nfa_free(struct nfa *nfa)
{
    buf_free(&nfa->steps);
    free(nfa->members);
    *nfa = (struct nfa){0};
}
