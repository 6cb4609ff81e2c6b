#include "tools/grep/match/intern.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define FIRST_SLOTS 64

struct entry {
    uint32_t start, length, hash;
};

const uint32_t *intern_get(const struct intern *intern, uint32_t number, size_t *length)
{
    const struct entry *entry = &BUF_ITEMS(&intern->entries, struct entry)[number];
    *length = entry->length;
    return BUF_ITEMS(&intern->words, uint32_t) + entry->start;
}

/* A slot holds a number plus one. */
static bool grow(struct intern *intern)
{
    uint32_t count = intern->slot_count ? intern->slot_count * 2 : FIRST_SLOTS;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < intern->count; i++) {
        uint32_t at = BUF_ITEMS(&intern->entries, struct entry)[i].hash;
        while (slots[at & (count - 1)])
            at++;
        slots[at & (count - 1)] = i + 1;
    }
    free(intern->slots);
    intern->slots = slots;
    intern->slot_count = count;
    return true;
}

int intern_add(struct intern *intern, const uint32_t *key, size_t length)
{
    if (intern->count >= intern->slot_count / 2 && !grow(intern))
        return -ENOMEM;
    size_t bytes = length * sizeof *key;
    struct entry entry = {(uint32_t)BUF_COUNT(&intern->words, uint32_t), (uint32_t)length,
                          (uint32_t)XXH3_64bits(key, bytes)};
    uint32_t *slot;
    for (uint32_t at = entry.hash; *(slot = &intern->slots[at & (intern->slot_count - 1)]); at++) {
        const struct entry *other = &BUF_ITEMS(&intern->entries, struct entry)[*slot - 1];
        if (other->hash == entry.hash && other->length == length &&
            (!bytes || !memcmp(BUF_ITEMS(&intern->words, uint32_t) + other->start, key, bytes)))
            return (int)*slot - 1;
    }
    if (!buf_add(&intern->words, key, bytes) || !BUF_PUSH(&intern->entries, entry))
        return -ENOMEM;
    *slot = ++intern->count;
    return (int)*slot - 1;
}

void intern_free(struct intern *intern)
{
    buf_free(&intern->words);
    buf_free(&intern->entries);
    free(intern->slots);
    *intern = (struct intern){0};
}
