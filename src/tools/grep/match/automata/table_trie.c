/*
 * The line automaton of a trie, after Aho and Corasick. Nodes near the root get whole rows. The
 * others get only their own edges, and otherwise act as their longest suffix does.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/grep/match/program.h"

#ifndef ROW_BYTES           /* the fuzz target lowers it */
#define ROW_BYTES (8 * MIB) /* in all, unless wide nodes need more */
#endif
#define LONGEST_CHAIN 32 /* a node with more children must have a row */

enum {
    IDLE = AUTOMATON_MATCHED + 1, /* no string is under way, and none may start */
    ROOT,
};

struct builder {
    const struct trie *trie;
    struct automaton *automaton;
    struct automaton_shape shape;
    uint32_t bounds_end; /* the classes before this may stand on either side of a string */
    /* The number of nodes that get states; a line that gets past them counts as matched. */
    uint32_t kept;
    uint32_t *suffixes; /* for each node, the state of its longest suffix */
    uint32_t next_edge; /* the next free edge, for the second and later edges of a node */
};

static uint32_t child_count(const struct trie *trie, uint32_t node)
{
    return trie->nodes[node + 1].children - trie->nodes[node].children;
}

/* With neither -w nor -x, the end of a string is a match whatever follows. */
static bool matches_at_once(const struct builder *builder, uint32_t node)
{
    return builder->trie->nodes[node].ends &&
           builder->bounds_end == builder->shape.decoder->class_count;
}

static bool fits(struct builder *builder)
{
    const struct trie *trie = builder->trie;
    struct automaton_shape *shape = &builder->shape;
    uint32_t rows = (uint32_t)clamp_u64(ROW_BYTES / sizeof(uint32_t) / shape->decoder->class_count,
                                        1, builder->kept);
    shape->edges = 0;
    for (uint32_t node = rows; node < builder->kept; node++) {
        uint32_t own = trie->nodes[node].ends && !matches_at_once(builder, node) ? 2 : 0;
        shape->edges += (uint32_t)max_u64(child_count(trie, node) + own, 1);
        if (child_count(trie, node) > LONGEST_CHAIN) {
            rows = node + 1;
            shape->edges = 0;
        }
    }
    shape->rows = ROOT + rows;
    return automaton_bytes(shape) <= AUTOMATON_MAX_BYTES && ROOT + builder->kept <= GREP_NODE_UNIT;
}

/* Of two edges for one class, the later wins. */
static void add_edge(struct builder *builder, uint32_t state, uint32_t start, uint32_t end,
                     uint32_t target)
{
    if (state < builder->shape.rows) {
        for (uint32_t i = start; i < end; i++)
            automaton_row(builder->automaton, state)[i] = target;
        return;
    }
    struct grep_edge *edge = automaton_edge(builder->automaton, state);
    if (edge->classes) {
        *automaton_edge(builder->automaton, builder->next_edge) = *edge;
        edge->otherwise = builder->next_edge++;
    }
    edge->classes = start << 16 | end;
    edge->target = target;
}

static void add_child(struct builder *builder, uint32_t node, uint32_t child)
{
    uint32_t label = builder->trie->nodes[child].label, suffix = AUTOMATON_MATCHED;
    if (child < builder->kept) {
        if (!matches_at_once(builder, child))
            suffix = automaton_follow(builder->automaton, builder->suffixes[node], label);
        if (builder->trie->nodes[node].ends && label < builder->bounds_end)
            suffix = AUTOMATON_MATCHED;
        builder->suffixes[child] = suffix;
    }
    add_edge(builder, ROOT + node, label, label + 1,
             suffix == AUTOMATON_MATCHED ? suffix : ROOT + child);
}

/* A suffix is nearer to the root, so its state is complete by now. */
static void fill_state(struct builder *builder, uint32_t node)
{
    const struct automaton *automaton = builder->automaton;
    const struct trie_node *nodes = builder->trie->nodes;
    uint32_t state = ROOT + node, suffix = builder->suffixes[node];
    if (state < builder->shape.rows)
        memcpy(automaton_row(automaton, state), automaton_row(automaton, suffix),
               automaton->class_count * sizeof(uint32_t));
    else
        automaton_edge(automaton, state)->otherwise = suffix;
    for (uint32_t child = nodes[node].children; child < nodes[node + 1].children; child++)
        add_child(builder, node, child);
    if (nodes[node].ends && suffix != AUTOMATON_MATCHED) {
        add_edge(builder, state, END_CLASS + 1, builder->bounds_end, AUTOMATON_MATCHED);
        add_edge(builder, state, END_CLASS, END_CLASS + 1,
                 automaton_line_end_state(true, builder->shape.invert));
    }
}

static int fill_states(struct builder *builder, struct watch *watch)
{
    const struct automaton *automaton = builder->automaton;
    add_edge(builder, IDLE, END_CLASS, END_CLASS + 1,
             automaton_line_end_state(false, builder->shape.invert));
    add_edge(builder, IDLE, END_CLASS + 1, builder->bounds_end, ROOT);
    add_edge(builder, IDLE, builder->bounds_end, automaton->class_count, IDLE);
    builder->suffixes[0] = IDLE;
    builder->next_edge = ROOT + builder->kept;
    int status = 0;
    for (uint32_t node = 0; !status && node < builder->kept; node++) {
        fill_state(builder, node);
        status = watch_count(watch, 4);
    }
    memcpy(automaton_row(automaton, GREP_PASSED), automaton_row(automaton, ROOT),
           automaton->class_count * sizeof(uint32_t));
    return status;
}

int table_from_trie(struct program *program, const struct decoder *decoder,
                    struct automaton *automaton, bool *exact)
{
    const struct matcher_spec *spec = &program->spec;
    enum char_kind bounds = spec->whole_lines ? KIND_EDGE
                            : spec->words     ? KIND_STRAY_LETTER
                                              : KIND_WORD;
    struct builder builder = {
        .trie = &program->trie,
        .automaton = automaton,
        .shape = {.decoder = decoder, .invert = spec->invert},
        .bounds_end = program->alphabet.kind_end[bounds],
        .kept = program->trie.count,
    };
    while (!fits(&builder)) {
        if (spec->invert || builder.kept == 1)
            return -E2BIG;
        builder.kept -= (uint32_t)div_up(builder.kept, 4);
    }
    *exact = builder.kept == program->trie.count;
    builder.suffixes = calloc(builder.kept + 1, sizeof *builder.suffixes);
    int status = builder.suffixes ? automaton_begin(automaton, &builder.shape) : -ENOMEM;
    if (!status)
        status = fill_states(&builder, &program->watch);
    free(builder.suffixes);
    return status ? status : automaton_finish(automaton, &program->watch);
}
