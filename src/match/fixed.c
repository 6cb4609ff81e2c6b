/*
 * Aho-Corasick with every failure link resolved. Only whether a line matches is asked, so all
 * accepting states are one, which lasts until the line ends.
 */
#include "match/fixed.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    NO_EDGE = GREP_PASSED, /* in the trie: only a line end really leads there */
    MATCHED = GREP_FIRST_FREE_STATE,
    ROOT,
    FIRST_NODE,
};

#define END_CLASS 0

struct trie {
    struct automaton *automaton;
    struct byte_classes classes;
    uint32_t states;
    bool matches_empty;
};

/* A class for the line ends, one for each byte of the patterns, and one for all the rest. */
static void classify(const struct match_spec *spec, struct byte_classes *classes)
{
    bool used[BYTE_VALUES] = {0};
    for (size_t i = 0; i < spec->length; i++)
        used[(uint8_t)spec->patterns[i]] = true;
    uint8_t others = END_CLASS;
    *classes = (struct byte_classes){.count = END_CLASS + 1};
    for (unsigned byte = 0; byte < BYTE_VALUES; byte++) {
        if (byte == '\n' || (!byte && spec->nul_ends_lines))
            continue;
        if (!used[byte] && others == END_CLASS)
            others = (uint8_t)classes->count++;
        classes->of[byte] = used[byte] ? (uint8_t)classes->count++ : others;
    }
}

static int insert(struct trie *trie, const char *pattern, size_t length)
{
    trie->matches_empty = trie->matches_empty || !length;
    uint32_t state = ROOT;
    for (size_t i = 0; i < length && state != MATCHED; i++) {
        uint8_t column = trie->classes.of[(uint8_t)pattern[i]];
        if (column == END_CLASS) /* no line can hold this pattern */
            return 0;
        uint32_t *edge = &automaton_row(trie->automaton, state)[column];
        if (i + 1 == length) {
            *edge = MATCHED;
        } else if (*edge == NO_EDGE) {
            if (trie->states == trie->automaton->state_count)
                return -E2BIG;
            *edge = trie->states++;
        }
        state = *edge;
    }
    return 0;
}

/* A node, and the node of its longest proper suffix. */
struct link {
    uint32_t node, suffix;
};

/* Breadth first, so that a suffix's row is complete before it is needed. */
static int resolve_links(const struct trie *trie, uint32_t unmatched_end)
{
    struct link *queue = malloc(trie->states * sizeof *queue);
    if (!queue)
        return -ENOMEM;
    size_t count = 0;
    queue[count++] = (struct link){ROOT, ROOT};
    for (size_t i = 0; i < count; i++) {
        uint32_t *row = automaton_row(trie->automaton, queue[i].node);
        const uint32_t *suffix_row = automaton_row(trie->automaton, queue[i].suffix);
        row[END_CLASS] = unmatched_end;
        for (uint32_t column = END_CLASS + 1; column < trie->classes.count; column++) {
            uint32_t fallback = i ? suffix_row[column] : ROOT;
            if (row[column] == NO_EDGE || fallback == MATCHED)
                row[column] = fallback;
            else if (row[column] != MATCHED)
                queue[count++] = (struct link){row[column], fallback};
        }
    }
    free(queue);
    return 0;
}

/* Makes a state last until the line ends. */
static void fill_waiting_row(const struct automaton *automaton, uint32_t state, uint32_t at_end)
{
    uint32_t *row = automaton_row(automaton, state);
    for (uint32_t i = 0; i < automaton->class_count; i++)
        row[i] = i == END_CLASS ? at_end : state;
}

static void fill_fixed_rows(const struct trie *trie, uint32_t matched_end)
{
    const struct automaton *automaton = trie->automaton;
    fill_waiting_row(automaton, GREP_SKIPPING, GREP_PASSED);
    fill_waiting_row(automaton, MATCHED, matched_end);
    const uint32_t *start = automaton_row(automaton, trie->matches_empty ? MATCHED : ROOT);
    memcpy(automaton_row(automaton, GREP_PASSED), start, automaton->class_count * sizeof *start);
    memcpy(automaton_row(automaton, GREP_SELECTED), start, automaton->class_count * sizeof *start);
}

int fixed_compile(const struct match_spec *spec, struct automaton *automaton)
{
    struct trie trie = {.automaton = automaton, .states = FIRST_NODE};
    classify(spec, &trie.classes);
    uint64_t room = min_u64(FIRST_NODE + spec->length, automaton_state_limit(&trie.classes));
    int status = automaton_begin(automaton, &trie.classes, (uint32_t)room);
    for (size_t at = 0; !status && at < spec->length;) {
        const char *pattern = spec->patterns + at;
        size_t length = (size_t)((const char *)rawmemchr(pattern, '\n') - pattern);
        status = insert(&trie, pattern, length);
        at += length + 1;
    }
    if (!status)
        status = resolve_links(&trie, spec->invert ? GREP_SELECTED : GREP_PASSED);
    if (status)
        return status;
    fill_fixed_rows(&trie, spec->invert ? GREP_PASSED : GREP_SELECTED);
    return automaton_finish(automaton, trie.states);
}
