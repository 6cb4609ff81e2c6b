/* Data of several kinds for the LZ4 tests, from the rig's seed. */
#pragma once

#include <stdio.h>

#include "kernel_rig.h"

enum sample_kind {
    SAMPLE_LOG,
    SAMPLE_MIXED,
    SAMPLE_DENSE,  /* as many sequences as there can be */
    SAMPLE_SPARSE, /* long literals between matches */
    SAMPLE_RUNS,
    SAMPLE_PERIODIC,
    SAMPLE_RANDOM,
    SAMPLE_KINDS
};

static inline uint32_t sample_line(uint8_t *to)
{
    static const char *const words[] = {"GET /api/users/", "GET /img/thumb/", "POST /cart/items/",
                                        "PUT /products/", "GET /search?q="};
    return (uint32_t)sprintf((char *)to, "2025-01-01T00:%02u 10.0.%u %s%u status=%u\n",
                             rig_below(60), rig_below(256), words[rig_below(ARRAY_LEN(words))],
                             rig_below(10000), rig_below(9) ? 200U : 404U);
}

static inline uint32_t sample_noise(uint8_t *to, uint32_t length)
{
    fixture_fill(&rig.seed, to, length);
    return length;
}

/* From at most `reach` bytes back. */
static inline uint32_t sample_repeat(uint8_t *to, uint32_t reach, uint32_t length)
{
    const uint8_t *from = to - 1 - rig_below(reach);
    for (uint32_t i = 0; i < length; i++)
        to[i] = from[i];
    return length;
}

/* Adds at most a chunk to the `at` bytes that are there, and returns how much. */
static inline uint32_t sample_piece(enum sample_kind kind, uint8_t *to, uint32_t at)
{
    uint32_t length = 1 + rig_below(1U << rig_below(12));
    switch (kind) {
    case SAMPLE_LOG:
        return sample_line(to);
    case SAMPLE_DENSE:
        return at < 64 ? sample_noise(to, 64) : sample_repeat(to, 64, 4 + rig_below(2));
    case SAMPLE_SPARSE:
        length = sample_noise(to, rig_below(30) ? 60 + rig_below(12) : 8 * length);
        return length + sample_repeat(to + length, at + length, 5 + rig_below(60));
    case SAMPLE_RUNS:
        memset(to, rig_below(2) ? 255 : (int)rig_below(3), length);
        return length;
    case SAMPLE_PERIODIC:
        return at ? sample_repeat(to, at, CHUNK_BYTES) : sample_noise(to, length);
    case SAMPLE_MIXED:
        return at && rig_below(2) ? sample_repeat(to, at, length) : sample_noise(to, length);
    default:
        return sample_noise(to, length);
    }
}

static inline void sample_fill(enum sample_kind kind, uint8_t *data, uint32_t length)
{
    static uint8_t made[2 * CHUNK_BYTES];
    for (uint32_t at = 0; at < length;)
        at += sample_piece(kind, made + at, at);
    memcpy(data, made, length);
}
