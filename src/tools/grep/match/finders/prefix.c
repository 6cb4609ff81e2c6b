#include "tools/grep/match/finders/prefix.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_PREFIX 12
#define MAX_STEPS 4096U /* the prefix of a larger NFA bars too little to pay for itself */

/* The NFA steps that may be reached after some number of characters. */
struct frontier {
    uint32_t count;
    uint32_t steps[MAX_STEPS];
    bool has[MAX_STEPS];
};

static void reach(struct frontier *frontier, uint32_t step)
{
    if (!frontier->has[step])
        frontier->steps[frontier->count++] = step;
    frontier->has[step] = true;
}

static void allow_bytes(struct prefix *prefix, const struct nfa *nfa, const struct nfa_step *step)
{
    for (uint32_t byte = 0; byte < BYTE_VALUES; byte++)
        if (step->type == STEP_ANY || nfa_set_has(nfa, step->value, nfa->alphabet->low[byte]))
            prefix->barred[byte] &= ~(1U << prefix->length);
}

/* Fills in the next place, unless a match may end before it. Every assertion is taken to hold. */
static bool add_place(struct prefix *prefix, const struct nfa *nfa, struct frontier *here,
                      struct frontier *next)
{
    memset(next, 0, sizeof *next);
    for (uint32_t i = 0; i < here->count; i++) {
        const struct nfa_step *step = &BUF_ITEMS(&nfa->steps, struct nfa_step)[here->steps[i]];
        bool reads = step->type == STEP_SET || step->type == STEP_ANY;
        if (step->type == STEP_ACCEPT)
            return false;
        if (step->type == STEP_FORK)
            reach(here, step->value);
        if (reads)
            allow_bytes(prefix, nfa, step);
        reach(reads ? next : here, step->next);
    }
    return true;
}

int prefix_build(struct prefix *prefix, const struct nfa *nfa)
{
    prefix->length = 0;
    if (BUF_COUNT(&nfa->steps, struct nfa_step) > MAX_STEPS)
        return 0;
    struct frontier *frontiers = calloc(2, sizeof *frontiers);
    if (!frontiers)
        return -ENOMEM;
    memset(prefix->barred, 0xff, sizeof prefix->barred);
    reach(frontiers, nfa->start);
    while (prefix->length < LONGEST_PREFIX && add_place(prefix, nfa, &frontiers[prefix->length % 2],
                                                        &frontiers[!(prefix->length % 2)]))
        prefix->length++;
    free(frontiers);
    return 0;
}

size_t prefix_find(const struct prefix *prefix, const char *text, size_t from, size_t length)
{
    uint32_t barred = UINT32_MAX, last = 1U << (prefix->length - 1);
    for (size_t at = from; at < length; at++) {
        barred = barred << 1 | prefix->barred[(uint8_t)text[at]];
        if (!(barred & last))
            return at + 1 - prefix->length;
    }
    return length;
}
