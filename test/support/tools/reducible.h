/* Data that gives --compress and --dedup every kind of work. */
#pragma once

#include "tool.h"

/* Random pieces of 16 bytes, of which a random share repeat an earlier one. */
static inline void fill_repetitive(uint64_t *random, char *data, size_t length)
{
    size_t repeats_in_16 = 1 + random_below(random, 16);
    random_fill(random, data, length);
    for (size_t at = 16; at < length; at += 16) {
        size_t back = 16 + random_below(random, smaller(at - 16, KIB));
        if (random_below(random, 16) < repeats_in_16)
            memcpy(data + at, data + at - back, smaller(16, length - at));
    }
}

/* `offset` is where in its file the data will lie. */
static inline void fill_reducible(uint64_t *random, char *data, size_t offset, size_t length)
{
    switch (random_below(random, 6)) {
    case 0:
        random_fill(random, data, length);
        break;
    case 1:
        memset(data, 0, length);
        break;
    case 2: /* the same in every chunk of every file */
        for (size_t i = 0; i < length; i++)
            data[i] = (char)((offset + i) % CHUNK % 251);
        break;
    default:
        fill_repetitive(random, data, length);
    }
}
