/*
 * The finder for regular expressions. One pass backward over the line marks every place where a
 * match starts. A pass forward from such a place finds the longest. Both DFAs are built lazily, in
 * bounded memory.
 *
 * A forward pass may read far beyond the match that it finds, as for a|a.*z. So it records its
 * state in each block that it enters without finding a longer match, and a later pass that enters
 * the block in the same state stops there.
 *
 * Most lines need no backward pass: the forward pass is tried wherever the pattern's prefix is.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/grep/match/automata/dfa.h"
#include "tools/grep/match/finders/finder.h"
#include "tools/grep/match/finders/prefix.h"

#define BLOCK_BYTES 32U

/* The limits on using the prefix in one line, which keep the time linear and the checks frequent.
 */
#define PREFIX_MISSES 8
#define PREFIX_LINE_BYTES WATCH_STEPS

struct block {
    uint16_t failed_states[4];
};

_Static_assert(DFA_MAX_STATES + KIND_COUNT < UINT16_MAX, "a block must hold any state");

struct dfa_finder {
    struct finder base;
    struct dfa backward, forward;
    struct prefix prefix;
    unsigned misses_left; /* in this line; at 0 `starts` is used instead of the prefix */
    struct buf starts;    /* a bit for each offset: a match starts here */
    /* For -w, a bit for each offset that the last forward pass reached: a match ends here. */
    struct buf ends;
    struct buf blocks;
};

static bool get_bit(const struct buf *bits, size_t at)
{
    return (uint8_t)bits->data[at / 8] >> at % 8 & 1;
}

static void put_bit(struct buf *bits, size_t at, bool value)
{
    uint8_t *byte = (uint8_t *)bits->data + at / 8;
    unsigned bit = 1U << at % 8;
    *byte = (uint8_t)(value ? *byte | bit : *byte & ~bit);
}

static bool fill_with_zeros(struct buf *buf, size_t bytes)
{
    buf_truncate(buf, 0);
    return buf_extend(buf, bytes) && memset(buf->data, 0, bytes);
}

static int work_out(struct dfa_finder *finder, struct dfa *dfa, int state, uint32_t class_id)
{
    if (dfa_is_full(dfa)) {
        state = dfa_keep_only(dfa, state);
        if (dfa == &finder->forward)
            memset(finder->blocks.data, 0, finder->blocks.length);
    }
    return state < 0 ? state : dfa_work_out(dfa, state, class_id);
}

static inline int step(struct dfa_finder *finder, struct dfa *dfa, int state, uint32_t class_id)
{
    int status = watch_count(dfa->watch, 1);
    if (status)
        return status;
    int transition = dfa_known(dfa, state, class_id);
    return transition >= 0 ? transition : work_out(finder, dfa, state, class_id);
}

static inline uint32_t class_before(const struct finder *base, size_t *at)
{
    const struct alphabet *alphabet = &base->program->alphabet;
    return *at ? alphabet_class(alphabet, char_before(base->text, at, alphabet->utf8)) : END_CLASS;
}

static inline uint32_t class_after(const struct finder *base, size_t *at)
{
    const struct alphabet *alphabet = &base->program->alphabet;
    return *at < base->length
               ? alphabet_class(alphabet, char_next(base->text, base->length, at, alphabet->utf8))
               : END_CLASS;
}

static int mark_starts(struct dfa_finder *finder)
{
    const struct finder *base = &finder->base;
    if (!fill_with_zeros(&finder->starts, base->length / 8 + 1))
        return -ENOMEM;
    int transition = 0;
    for (size_t at = base->length, place = 1; place;) {
        place = at;
        transition = step(finder, &finder->backward, transition / 2, class_before(base, &at));
        if (transition < 0)
            return transition;
        if (transition & DFA_ACCEPTS)
            put_bit(&finder->starts, place, true);
    }
    return 0;
}

static int begin(struct finder *base)
{
    struct dfa_finder *finder = (struct dfa_finder *)base;
    if ((base->program->spec.words && !fill_with_zeros(&finder->ends, base->length / 8 + 1)) ||
        !fill_with_zeros(&finder->blocks, (base->length / BLOCK_BYTES + 1) * sizeof(struct block)))
        return -ENOMEM;
    bool by_prefix = finder->prefix.length && base->length <= PREFIX_LINE_BYTES &&
                     (!base->program->alphabet.utf8 || utf8_is_ascii(base->text, base->length));
    finder->misses_left = by_prefix ? PREFIX_MISSES : 0;
    return by_prefix ? watch_count(&base->program->watch, base->length) : mark_starts(finder);
}

/* Returns false if the block was entered in this state before. */
static bool enter_block(struct block *block, int state)
{
    uint16_t *states = block->failed_states;
    for (size_t i = 0; i < ARRAY_LEN(block->failed_states); i++)
        if (states[i] == state)
            return false;
    memmove(states + 1, states, sizeof *block - sizeof *states);
    states[0] = (uint16_t)state;
    return true;
}

/* Sets `span->end`, which is `span->start` if no match or only an empty one starts there. */
static int find_longest(struct dfa_finder *finder, struct match_span *span)
{
    const struct finder *base = &finder->base;
    struct block *blocks = BUF_ITEMS(&finder->blocks, struct block);
    size_t at = span->start, before = at;
    int state = dfa_start(&finder->forward,
                          alphabet_kind(&base->program->alphabet, class_before(base, &before)));
    span->end = span->start;
    while (state > 0) {
        size_t place = at;
        int transition = step(finder, &finder->forward, state, class_after(base, &at));
        if (transition < 0)
            return transition;
        if (transition & DFA_ACCEPTS)
            span->end = (uint32_t)place;
        for (size_t i = place; base->program->spec.words && (i == place || i < at); i++)
            put_bit(&finder->ends, i, i == place && transition & DFA_ACCEPTS);
        state = transition / 2;
        if (state && at / BLOCK_BYTES != place / BLOCK_BYTES &&
            !enter_block(&blocks[at / BLOCK_BYTES], state))
            break;
    }
    /* The blocks up to the end of the match did lead to a match, so forget their states. */
    size_t first = span->start / BLOCK_BYTES;
    memset(blocks + first + 1, 0, (span->end / BLOCK_BYTES - first) * sizeof *blocks);
    return state < 0 ? state : 1;
}

static int find(struct finder *base, size_t from, struct match_span *span)
{
    struct dfa_finder *finder = (struct dfa_finder *)base;
    while (finder->misses_left) {
        from = prefix_find(&finder->prefix, base->text, from, base->length);
        if (from == base->length)
            return 0;
        span->start = (uint32_t)from++;
        int status = find_longest(finder, span);
        if (status < 0 || span->end > span->start)
            return status;
        if (!--finder->misses_left && (status = mark_starts(finder)))
            return status;
    }
    while (from <= base->length && !get_bit(&finder->starts, from))
        from = finder->starts.data[from / 8] ? from + 1 : (from | 7) + 1;
    span->start = (uint32_t)from;
    return from <= base->length ? find_longest(finder, span) : 0;
}

static int shorten(struct finder *base, size_t limit, struct match_span *span)
{
    const struct dfa_finder *finder = (struct dfa_finder *)base;
    while (limit > span->start && !get_bit(&finder->ends, limit))
        limit--;
    span->end = (uint32_t)limit;
    return get_bit(&finder->ends, limit);
}

static void release(struct finder *base)
{
    struct dfa_finder *finder = (struct dfa_finder *)base;
    dfa_free(&finder->backward);
    dfa_free(&finder->forward);
    buf_free(&finder->starts);
    buf_free(&finder->ends);
    buf_free(&finder->blocks);
}

static int open_dfa(struct program *program, struct dfa *dfa, struct nfa_options options)
{
    int status =
        nfa_build(&dfa->nfa, &program->pattern, &program->alphabet, options, &program->watch);
    return status ? status
                  : dfa_begin(dfa, options.backward ? DFA_ANYWHERE : DFA_ANCHORED, &program->watch);
}

int finder_open_dfa(struct program *program, struct finder **out)
{
    static const struct finder_ops ops = {begin, find, shorten, release, false};
    struct dfa_finder *finder = calloc(1, sizeof *finder);
    *out = (struct finder *)finder;
    if (!finder)
        return -ENOMEM;
    finder->base = (struct finder){.ops = &ops, .program = program};
    bool words = program->spec.words && !program->pattern.as_strings;
    struct nfa_options backward = {true, words, program->spec.whole_lines, false};
    int status = open_dfa(program, &finder->backward, backward);
    if (!status)
        status = open_dfa(program, &finder->forward, (struct nfa_options){0});
    /* Only the backward pass skips the starts that -w and -x rule out. */
    if (!status && !words && !program->spec.whole_lines)
        status = prefix_build(&finder->prefix, &finder->forward.nfa);
    return status;
}
