/*
 * The hashers for CRC-32 and CRC-32C, which join the remainders that cl/hash/crc.cl gives for
 * tiles.
 */
#include "tools/hash/crc_tables.h"
#include "tools/hash/hasher.h"
#include "tools/hash/kernels.h"

static void init(union hash_state *state)
{
    state->crc = UINT32_MAX;
}

static void absorb(const struct crc *crc, union hash_state *state, const uint32_t *sums,
                   uint64_t bytes)
{
    const uint32_t(*over)[256] = crc->over_chunk;
    uint32_t sum = state->crc;
    for (; bytes >= CHUNK_BYTES; bytes -= CHUNK_BYTES)
        sum = over[0][sum & 0xff] ^ over[1][sum >> 8 & 0xff] ^ over[2][sum >> 16 & 0xff] ^
              over[3][sum >> 24] ^ *sums++;
    if (bytes)
        sum = crc_move(crc, sum, crc->forward, bytes) ^
              crc_move(crc, *sums, crc->backward, -bytes % CRC_ROW_BYTES);
    state->crc = sum;
}

static void finish(union hash_state *state, uint64_t size, const uint8_t *ending, uint8_t *digest)
{
    (void)size;
    (void)ending;
    hash_put_number(digest, ~state->crc, sizeof state->crc);
}

#define DEFINE_HASHER(name, variant)                                                               \
    static const void *name##_input(void)                                                          \
    {                                                                                              \
        return &(variant)()->tables;                                                               \
    }                                                                                              \
    static void name##_absorb(union hash_state *state, const void *sums, uint64_t bytes,           \
                              bool last)                                                           \
    {                                                                                              \
        (void)last;                                                                                \
        absorb((variant)(), state, sums, bytes);                                                   \
    }                                                                                              \
    static void name##_zeros(union hash_state *state, uint64_t bytes)                              \
    {                                                                                              \
        state->crc = crc_move((variant)(), state->crc, (variant)()->forward, bytes);               \
    }                                                                                              \
    const struct hasher hasher_##name = {                                                          \
        .kernel = &kernel_crc,                                                                     \
        .group_size = CRC_COLUMNS,                                                                 \
        .block_bytes = CHUNK_BYTES,                                                                \
        .sum_bytes = sizeof(uint32_t),                                                             \
        .input = name##_input,                                                                     \
        .input_bytes = sizeof(struct crc_tables),                                                  \
        .init = init,                                                                              \
        .absorb = name##_absorb,                                                                   \
        .absorb_zeros = name##_zeros,                                                              \
        .zeros_at_once = UINT64_MAX,                                                               \
        .finish = finish,                                                                          \
    }

DEFINE_HASHER(crc32, crc_ieee);
DEFINE_HASHER(crc32c, crc_castagnoli);
