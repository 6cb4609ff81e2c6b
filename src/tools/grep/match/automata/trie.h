/* Many plain strings, as a trie over the classes of their alphabet. */
#pragma once

#include "tools/grep/match/automata/alphabet.h"

struct trie_node {
    /* The first child; the children are in label order, and end where the next node's start. */
    uint32_t children;
    uint16_t label;
    bool ends; /* a string ends at this node */
};

/*
 * Nodes are in breadth-first order from the root, which is 0. A sentinel node follows the last. All
 * zeros may be freed.
 */
struct trie {
    struct trie_node *nodes;
    uint32_t count;
};

/*
 * Adds to the pattern a set for each character of its strings, so that the alphabet tells them
 * apart. Fails as trie_build() does.
 */
int trie_add_sets(struct pattern *pattern, bool ignore_case, struct watch *watch);

/* Fails with -ENOMEM or the watch's error. Call trie_free() either way. */
int trie_build(struct trie *trie, const struct buf *strings, const struct alphabet *alphabet,
               struct watch *watch);

void trie_free(struct trie *trie);

/* Returns the node's child for that class, or 0 if there is none. */
uint32_t trie_child(const struct trie *trie, uint32_t node, uint32_t class_id);
