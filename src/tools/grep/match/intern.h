/* Numbers distinct arrays of words from 0 up, in the order in which they are first seen. */
#pragma once

#include "base/buf.h"

/* All zeros is empty. */
struct intern {
    struct buf words, entries;
    uint32_t *slots;
    uint32_t slot_count, count;
};

/* Returns the array's number, or -ENOMEM. */
int intern_add(struct intern *intern, const uint32_t *key, size_t length);

/* Returns the array with that number, which is valid until the next intern_add(). */
const uint32_t *intern_get(const struct intern *intern, uint32_t number, size_t *length);

/* Leaves the table empty and ready for use. */
void intern_free(struct intern *intern);
