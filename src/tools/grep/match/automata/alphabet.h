/*
 * An alphabet groups the characters into classes: those that no character set of the pattern tells
 * apart share a class. Automata read classes rather than characters, which keeps their tables
 * small.
 */
#pragma once

#include "tools/grep/match/syntax/pattern.h"
#include "tools/grep/match/watch.h"

#define END_CLASS 0U /* the class of the bytes that end a line */

/* All zeros may be freed. */
struct alphabet {
    bool utf8;
    uint32_t count;
    /* Classes are numbered in the order of their kinds; each kind ends before this class. */
    uint32_t kind_end[KIND_COUNT];
    uint32_t low[BYTE_VALUES]; /* the classes of the first 256 characters */

    /* All characters, as runs of one class. Each ends where the next starts. */
    uint32_t run_count;
    uint32_t *run_starts, *run_classes;
};

/*
 * Also adds the sets of line ends and word characters to the pattern. Fails with -E2BIG, -ENOMEM or
 * the watch's error.
 */
int alphabet_build(struct alphabet *alphabet, struct pattern *pattern,
                   const struct matcher_spec *spec, struct watch *watch);

void alphabet_free(struct alphabet *alphabet);

/* Returns the run that holds a character, or `run_count` for a code past the last run. */
uint32_t alphabet_run(const struct alphabet *alphabet, uint32_t code);

static inline uint32_t alphabet_class(const struct alphabet *alphabet, uint32_t code)
{
    return code < BYTE_VALUES ? alphabet->low[code]
                              : alphabet->run_classes[alphabet_run(alphabet, code)];
}

static inline enum char_kind alphabet_kind(const struct alphabet *alphabet, uint32_t class_id)
{
    enum char_kind kind = KIND_EDGE;
    while (class_id >= alphabet->kind_end[kind])
        kind++;
    return kind;
}

/* Calls `visit` for each run of a set of the pattern, and returns how many there were. */
size_t alphabet_each_run(const struct alphabet *alphabet, const struct pattern *pattern,
                         uint32_t set, void (*visit)(uint32_t run, void *context), void *context);
