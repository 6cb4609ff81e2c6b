/* Many plain strings, as a trie over the classes of their alphabet. */
#pragma once

#include "tools/grep/match/alphabet.h"

struct trie_node {
    uint32_t children; /* the first; they end where the next node's start, and are in label order */
    uint16_t label;
    bool ends; /* a string does */
};

/* Breadth first from the root, which is 0. One more follows the last. All zeros may be freed. */
struct trie {
    struct trie_node *nodes;
    uint32_t count;
};

/* Adds a set for each character of the pattern's strings, for its alphabet. Fails as below. */
int trie_add_sets(struct pattern *pattern, bool ignore_case, struct watch *watch);

/* Fails with -ENOMEM or as the watch says. Call trie_free() either way. */
int trie_build(struct trie *trie, const struct buf *strings, const struct alphabet *alphabet,
               struct watch *watch);

void trie_free(struct trie *trie);

/* Returns 0 if there is none. */
uint32_t trie_child(const struct trie *trie, uint32_t node, uint32_t class_id);
