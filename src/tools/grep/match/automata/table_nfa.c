/*
 * Builds the bit-parallel automaton of a tree (see grep_abi.h), by Glushkov's construction. Its
 * positions are the NFA's steps that read a character. Assertions cost nothing when it runs: a step
 * beside one gets a position for each kind of character, and only some of those follow each other.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/grep/match/automata/nfa.h"
#include "tools/grep/match/program.h"

#define STATE_BITS 64U
#define FIRST_BIT 2U /* the bits below are GREP_SELECTED and GREP_SKIPPING */
#define MAX_STEPS 512U
#define BIT(number) ((uint64_t)1 << (number))

/* Reader 0 reads the text before a match, and the last one the text after it. */
struct graph {
    struct nfa nfa;
    uint32_t count;
    uint32_t steps[STATE_BITS], readers[MAX_STEPS]; /* each is the other's inverse */
    uint32_t kinds[STATE_BITS];                     /* a bit for each that the reader takes */
    uint16_t follows[STATE_BITS][STATE_BITS];       /* between which pairs of kinds */

    uint32_t end; /* of the positions */
    struct position {
        uint32_t reader, kinds;
    } positions[STATE_BITS];
};

static const struct nfa_step *step_at(const struct graph *graph, uint32_t index)
{
    return &BUF_ITEMS(&graph->nfa.steps, struct nfa_step)[index];
}

static bool reads(const struct graph *graph, uint32_t reader, uint32_t class_id)
{
    const struct nfa_step *step = step_at(graph, graph->steps[reader]);
    return class_id != END_CLASS &&
           (step->type != STEP_SET || nfa_set_has(&graph->nfa, step->value, class_id));
}

/* The NFA was built from its end, so this takes its steps backward. Step 0 accepts. */
static bool list_readers(struct graph *graph)
{
    const struct alphabet *alphabet = graph->nfa.alphabet;
    size_t count = BUF_COUNT(&graph->nfa.steps, struct nfa_step);
    if (count > MAX_STEPS)
        return false;
    graph->count = 1;
    for (uint32_t index = (uint32_t)count; index--;) {
        if (step_at(graph, index)->type > STEP_ANY)
            continue;
        if (graph->count == STATE_BITS)
            return false;
        graph->readers[index] = graph->count;
        graph->steps[graph->count++] = index;
    }
    for (uint32_t reader = 0; reader < graph->count; reader++)
        for (uint32_t class_id = 0; class_id < alphabet->count; class_id++)
            if (reads(graph, reader, class_id))
                graph->kinds[reader] |= 1U << alphabet_kind(alphabet, class_id);
    return true;
}

/* Records the readers that a step leads to, between the `pairs` of kinds not yet `seen` there. */
static void reach(const struct graph *graph, uint32_t index, uint32_t pairs, uint16_t *seen,
                  uint16_t *follows)
{
    const struct nfa_step *step = step_at(graph, index);
    pairs &= ~(uint32_t)seen[index];
    if (!pairs)
        return;
    seen[index] |= (uint16_t)pairs;
    if (step->type == STEP_FORK)
        reach(graph, step->value, pairs, seen, follows);
    if (step->type == STEP_FORK || step->type == STEP_ASSERT)
        reach(graph, step->next, step->type == STEP_FORK ? pairs : pairs & step->value, seen,
              follows);
    else
        follows[graph->readers[index]] |= (uint16_t)pairs;
}

static void link_readers(struct graph *graph)
{
    uint32_t last = graph->count - 1;
    graph->follows[0][0] = graph->follows[last][last] = UINT16_MAX;
    for (uint32_t reader = 0; reader < last; reader++)
        reach(graph, reader ? step_at(graph, graph->steps[reader])->next : graph->nfa.start,
              UINT16_MAX, (uint16_t[MAX_STEPS]){0}, graph->follows[reader]);
}

static uint32_t first_kind(uint32_t kinds)
{
    return (uint32_t)__builtin_ctz(kinds);
}

static bool kinds_are_alike(const struct graph *graph, uint32_t reader, uint32_t a, uint32_t b)
{
    for (uint32_t other = 0; other < graph->count; other++) {
        uint32_t out = graph->follows[reader][other], in = graph->follows[other][reader];
        if ((out >> a * KIND_COUNT ^ out >> b * KIND_COUNT) & BEFORE_IS(0) ||
            (in >> a ^ in >> b) & AFTER_IS(0))
            return false;
    }
    return true;
}

static bool place_readers(struct graph *graph, uint32_t bits)
{
    graph->end = FIRST_BIT;
    for (uint32_t reader = 0; reader < graph->count; reader++) {
        for (uint32_t left = graph->kinds[reader]; left;) {
            struct position position = {reader, 0};
            for (uint32_t kind = 0; kind < KIND_COUNT; kind++)
                if (left >> kind & 1 && kinds_are_alike(graph, reader, first_kind(left), kind))
                    position.kinds |= 1U << kind;
            if (graph->end == bits)
                return false;
            graph->positions[graph->end++] = position;
            left &= ~position.kinds;
        }
    }
    return true;
}

static bool may_follow(const struct graph *graph, struct position from, struct position to)
{
    return graph->follows[from.reader][to.reader] &
           KIND_PAIR(first_kind(from.kinds), first_kind(to.kinds));
}

static bool add_jump(struct grep_nfa *table, uint64_t from, uint64_t to)
{
    uint32_t i = 0;
    while (i < table->moves.jump_count && table->jumps[i].from != from)
        i++;
    if (i == GREP_NFA_JUMPS)
        return false;
    table->moves.jump_count += i == table->moves.jump_count;
    table->jumps[i] = (struct grep_jump){from, table->jumps[i].to | to};
    return true;
}

static bool fill_moves(const struct graph *graph, struct grep_nfa *table)
{
    const struct position start = {0, 1U << KIND_EDGE}, end = {graph->count - 1, 1U << KIND_EDGE};
    struct grep_moves *moves = &table->moves;
    moves->stay = GREP_SKIPPING;
    moves->matches_empty = may_follow(graph, start, end);
    for (uint32_t to = FIRST_BIT; to < graph->end; to++) {
        uint64_t sources = 0;
        for (uint32_t from = FIRST_BIT; from < graph->end; from++)
            sources |=
                may_follow(graph, graph->positions[from], graph->positions[to]) ? BIT(from) : 0;
        moves->first |= may_follow(graph, start, graph->positions[to]) ? BIT(to) : 0;
        moves->last |= may_follow(graph, graph->positions[to], end) ? BIT(to) : 0;
        moves->shift |= sources & BIT(to - 1);
        moves->stay |= sources & BIT(to);
        if (sources & ~(BIT(to - 1) | BIT(to)) && !add_jump(table, sources, BIT(to)))
            return false;
    }
    return true;
}

static void fill_characters(const struct graph *graph, const struct decoder *decoder,
                            struct grep_nfa *table)
{
    uint64_t *classes = (uint64_t *)(table + 1);
    for (uint32_t class_id = END_CLASS + 1; class_id < decoder->class_count; class_id++) {
        uint32_t kind = alphabet_kind(graph->nfa.alphabet, class_id);
        classes[class_id] = GREP_SKIPPING;
        for (uint32_t at = FIRST_BIT; at < graph->end; at++)
            if (graph->positions[at].kinds >> kind & 1 &&
                reads(graph, graph->positions[at].reader, class_id))
                classes[class_id] |= BIT(at);
    }
    for (uint32_t byte = 0; byte < BYTE_VALUES; byte++) {
        uint32_t symbol = table->symbols[byte] = decoder->symbols[byte];
        table->bytes[byte] = symbol < GREP_NODE_UNIT ? classes[symbol] : GREP_NFA_DECODE;
    }
    if (table->node_count)
        memcpy(classes + decoder->class_count, decoder->nodes.words.data,
               decoder->nodes.words.length);
}

static int make_table(struct graph *graph, const struct decoder *decoder, bool invert,
                      struct automaton *automaton)
{
    uint32_t nodes = decoder->nodes.count;
    uint32_t bits = nodes ? (uint32_t)__builtin_clzll(nodes) : STATE_BITS;
    struct grep_nfa head = {
        .moves = {.node_bits = nodes ? UINT64_MAX << bits : 0, .invert = invert},
        .class_count = decoder->class_count,
        .node_count = nodes,
        .node_shift = bits % STATE_BITS};
    if (!list_readers(graph))
        return -E2BIG;
    link_readers(graph);
    if (!place_readers(graph, bits) || !fill_moves(graph, &head))
        return -E2BIG;
    size_t bytes =
        sizeof head + decoder->class_count * sizeof(uint64_t) + decoder->nodes.words.length;
    struct grep_nfa *table = calloc(1, bytes);
    if (!table)
        return -ENOMEM;
    *table = head;
    fill_characters(graph, decoder, table);
    *automaton = (struct automaton){0, decoder->class_count, (uint8_t *)table, bytes, true};
    return 0;
}

int table_from_positions(struct program *program, const struct decoder *decoder,
                         struct automaton *automaton)
{
    const struct matcher_spec *spec = &program->spec;
    struct nfa_options options = {false, spec->words, spec->whole_lines, false};
    struct graph graph = {0};
    int status =
        nfa_build(&graph.nfa, &program->pattern, &program->alphabet, options, &program->watch);
    if (!status)
        status = make_table(&graph, decoder, spec->invert, automaton);
    nfa_free(&graph.nfa);
    return status;
}
