/* Characters that no set of a pattern tells apart share a class. Automata read classes. */
#pragma once

#include "tools/grep/match/pattern.h"
#include "tools/grep/match/watch.h"

#define END_CLASS 0U /* of the bytes that end a line */

/* All zeros may be freed. */
struct alphabet {
    bool utf8;
    uint32_t count;
    uint32_t kind_end[KIND_COUNT]; /* the classes are in the order of their kinds */
    uint32_t low[BYTE_VALUES];     /* the classes of the first characters */

    /* All characters, as runs of one class. Each ends where the next starts. */
    uint32_t run_count;
    uint32_t *run_starts, *run_classes;
};

/* Adds its own sets to the pattern's. Fails with -E2BIG, -ENOMEM or as the watch says. */
int alphabet_build(struct alphabet *alphabet, struct pattern *pattern,
                   const struct matcher_spec *spec, struct watch *watch);

void alphabet_free(struct alphabet *alphabet);

/* The run that holds a character; `run_count` for the end of the last. */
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
