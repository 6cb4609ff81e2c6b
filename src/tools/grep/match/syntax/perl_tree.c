/* Questions about the tree of a Perl pattern, which decide what PCRE2 is needed for. */
#include "tools/grep/match/syntax/perl.h"

#define MAX_NODES 512 /* the proof below takes more than linear time */

uint32_t perl_empty_mask(const struct pattern *pattern, uint32_t index)
{
    const struct node *node = pattern_node(pattern, index);
    if (node->type == NODE_SET || node->type == NODE_ASSERT)
        return node->type == NODE_SET ? 0 : node->value;
    if (node->type == NODE_ANYTHING || (node->type == NODE_REPEAT && !node->min))
        return UINT16_MAX;
    uint32_t mask = node->type == NODE_CHOICE ? 0 : UINT16_MAX;
    for (uint32_t child = node->value; child; child = pattern_node(pattern, child)->next) {
        uint32_t other = perl_empty_mask(pattern, child);
        mask = node->type == NODE_CHOICE ? mask | other : mask & other;
    }
    return mask;
}

/* A bit for each character of ASCII. That of DEL also stands for all the others. */
struct chars {
    uint64_t bits[2];
};

static struct chars chars_of_set(const struct pattern *pattern, uint32_t set)
{
    struct chars chars = {0};
    size_t length;
    const uint32_t *bounds = intern_get(&pattern->sets, set, &length);
    for (size_t i = 0; i < length; i += 2)
        for (uint64_t code = min_u64(bounds[i], ASCII_END - 1);
             code < min_u64(bounds[i + 1], ASCII_END); code++)
            chars.bits[code / 64] |= (uint64_t)1 << code % 64;
    return chars;
}

static struct chars join(struct chars a, struct chars b)
{
    return (struct chars){{a.bits[0] | b.bits[0], a.bits[1] | b.bits[1]}};
}

static bool overlap(struct chars a, struct chars b)
{
    return (a.bits[0] & b.bits[0]) || (a.bits[1] & b.bits[1]);
}

static bool may_be_empty(const struct pattern *pattern, uint32_t index)
{
    const struct node *node = pattern_node(pattern, index);
    return node->type != NODE_SET && perl_empty_mask(pattern, index);
}

static struct chars first_chars(const struct pattern *pattern, uint32_t index);

/* The characters that may come first from a node of a sequence on, if `after` may follow that. */
static struct chars first_of_rest(const struct pattern *pattern, uint32_t index, struct chars after)
{
    struct chars chars = {0};
    for (; index; index = pattern_node(pattern, index)->next) {
        chars = join(chars, first_chars(pattern, index));
        if (!may_be_empty(pattern, index))
            return chars;
    }
    return join(chars, after);
}

static struct chars first_chars(const struct pattern *pattern, uint32_t index)
{
    const struct node *node = pattern_node(pattern, index);
    struct chars chars = {0};
    if (node->type < NODE_SEQUENCE)
        return node->type == NODE_SET ? chars_of_set(pattern, node->value) : chars;
    if (node->type == NODE_SEQUENCE)
        return first_of_rest(pattern, node->value, chars);
    for (uint32_t child = node->value; child; child = pattern_node(pattern, child)->next)
        chars = join(chars, first_chars(pattern, child));
    return chars;
}

/*
 * Whether the next character settles every choice within the node, which `after` may follow. If so
 * there is one path through the pattern, and greedy backtracking tries its ends from the last back.
 */
static bool is_deterministic(const struct pattern *pattern, uint32_t index, struct chars after)
{
    const struct node *node = pattern_node(pattern, index);
    if (node->type < NODE_SEQUENCE)
        return true;
    struct chars taken = {0};
    for (uint32_t child = node->value, next; child; child = next) {
        struct chars first = first_chars(pattern, child), follow = after;
        bool chosen = false; /* the child is one of several ways to go on */
        next = pattern_node(pattern, child)->next;
        if (node->type == NODE_SEQUENCE) {
            follow = first_of_rest(pattern, next, after);
        } else if (node->type == NODE_CHOICE) {
            chosen = next || child != node->value;
        } else {
            chosen = node->min != node->max;
            taken = after;
            follow = node->max > 1 ? join(after, first) : after;
        }
        if ((chosen && (overlap(first, taken) || may_be_empty(pattern, child))) ||
            !is_deterministic(pattern, child, follow))
            return false;
        taken = join(taken, first);
    }
    return true;
}

bool perl_first_is_longest(const struct pattern *pattern)
{
    return BUF_COUNT(&pattern->nodes, struct node) <= MAX_NODES &&
           is_deterministic(pattern, pattern->root, (struct chars){0});
}
