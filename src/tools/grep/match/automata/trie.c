/*
 * The trie is built a level at a time. The strings under one node stay together, and each level
 * sorts them by one more character.
 */
#include "tools/grep/match/automata/trie.h"

#include <errno.h>
#include <stdlib.h>

int trie_add_sets(struct pattern *pattern, bool ignore_case, struct watch *watch)
{
    const struct buf *strings = &pattern->strings;
    uint8_t *seen = calloc((pattern->utf8 ? CHARS_END : BYTE_VALUES) / 8, 1);
    int status = seen ? 0 : -ENOMEM;
    for (size_t at = 0; !status && at < strings->length;) {
        uint32_t code = char_next(strings->data, strings->length, &at, pattern->utf8);
        status = watch_count(watch, 1);
        if (status || seen[code / 8] >> code % 8 & 1)
            continue;
        seen[code / 8] |= (uint8_t)(1U << code % 8);
        status =
            pattern_add_char(pattern, code, ignore_case) < 0 ? -ENOMEM : watch_count(watch, KIB);
    }
    free(seen);
    return status;
}

/* What is left of a string. */
struct rest {
    uint32_t node, at;
    uint32_t label; /* of the character before `at` */
};

struct builder {
    struct trie *trie;
    const struct buf *strings;
    const struct alphabet *alphabet;
    struct rest *rests;
    size_t count;
};

static int compare_rests(const void *a, const void *b)
{
    const struct rest *left = a, *right = b;
    return (left->label > right->label) - (left->label < right->label);
}

/* Reads a character of each string, and drops those that end or that no line can hold. */
static void read_level(struct builder *builder)
{
    const struct buf *strings = builder->strings;
    size_t kept = 0;
    for (size_t i = 0; i < builder->count; i++) {
        struct rest rest = builder->rests[i];
        size_t at = rest.at;
        uint32_t code = char_next(strings->data, strings->length, &at, builder->alphabet->utf8);
        rest.at = (uint32_t)at;
        rest.label = alphabet_class(builder->alphabet, code);
        if (code == '\n')
            builder->trie->nodes[rest.node].ends = true;
        else if (rest.label != END_CLASS)
            builder->rests[kept++] = rest;
    }
    builder->count = kept;
}

static void add_children(struct trie *trie, struct rest *rests, size_t count)
{
    if (count > 1)
        qsort(rests, count, sizeof *rests, compare_rests);
    for (size_t i = 0; i < count; i++) {
        if (!i || rests[i].label != rests[i - 1].label)
            trie->nodes[trie->count++].label = (uint16_t)rests[i].label;
        rests[i].node = trie->count - 1;
    }
}

static int add_levels(struct builder *builder, struct watch *watch)
{
    struct trie *trie = builder->trie;
    int status = 0;
    for (uint32_t node = 0; !status && node < trie->count;) {
        read_level(builder);
        size_t at = 0;
        for (uint32_t end = trie->count; !status && node < end; node++) {
            size_t first = at;
            while (at < builder->count && builder->rests[at].node == node)
                at++;
            trie->nodes[node].children = trie->count;
            add_children(trie, builder->rests + first, at - first);
            status = watch_count(watch, at - first + 1);
        }
    }
    trie->nodes[trie->count].children = trie->count;
    return status;
}

int trie_build(struct trie *trie, const struct buf *strings, const struct alphabet *alphabet,
               struct watch *watch)
{
    struct buf rests = {0};
    for (uint32_t at = 0; at < strings->length; at++) {
        struct rest rest = {.at = at};
        if (!at || strings->data[at - 1] == '\n')
            BUF_PUSH(&rests, rest);
    }
    *trie = (struct trie){calloc(strings->length + 2, sizeof *trie->nodes), 1};
    struct builder builder = {trie, strings, alphabet, BUF_ITEMS(&rests, struct rest),
                              BUF_COUNT(&rests, struct rest)};
    int status = trie->nodes && !rests.failed ? add_levels(&builder, watch) : -ENOMEM;
    buf_free(&rests);
    return status;
}

void trie_free(struct trie *trie)
{
    free(trie->nodes);
    *trie = (struct trie){0};
}

uint32_t trie_child(const struct trie *trie, uint32_t node, uint32_t class_id)
{
    uint32_t low = trie->nodes[node].children, high = trie->nodes[node + 1].children;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (trie->nodes[middle].label == class_id)
            return middle;
        if (trie->nodes[middle].label < class_id)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}
