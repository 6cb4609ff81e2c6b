/* Little-endian numbers of 1 to 8 bytes, at any alignment, as file formats have them. */
#pragma once

#include "base/buf.h"

static inline uint64_t le_get(const void *place, unsigned bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < bytes; i++)
        value |= (uint64_t)((const uint8_t *)place)[i] << (8 * i);
    return value;
}

static inline void le_put(void *place, uint64_t value, unsigned bytes)
{
    for (unsigned i = 0; i < bytes; i++)
        ((uint8_t *)place)[i] = (uint8_t)(value >> (8 * i));
}

static inline void le_add(struct buf *out, uint64_t value, unsigned bytes)
{
    void *place = buf_extend(out, bytes);
    if (place)
        le_put(place, value, bytes);
}
