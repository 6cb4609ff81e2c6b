/* CRC-32 and CRC-32C: the tables of cl/crc.cl, and joining the remainders of its tiles. */
#include <pthread.h>

#include "jobs/hasher.h"

#include "crc_core.h"

#define POWERS 63 /* bits in the size of a file */

/* Multiplying a remainder by x to the 8 moves it over one byte of zeros. */
struct crc {
    struct crc_tables tables;
    uint32_t forward[POWERS], backward[POWERS]; /* the factors for 1, 2, 4... bytes */
    uint32_t over_chunk[4][256];                /* each byte of a remainder, moved over a chunk */
};

static struct crc ieee = {.tables.polynomial = 0xedb88320};
static struct crc castagnoli = {.tables.polynomial = 0x82f63b78};

static uint32_t move(const struct crc *crc, uint32_t remainder, const uint32_t *factors,
                     uint64_t bytes)
{
    for (; bytes; bytes &= bytes - 1)
        remainder =
            crc_multiply(remainder, factors[__builtin_ctzll(bytes)], crc->tables.polynomial);
    return remainder;
}

static void make_tables(struct crc *crc)
{
    struct crc_tables *tables = &crc->tables;
    uint32_t ahead = CRC_ONE >> 1, back = tables->polynomial << 1 | 1; /* x, and 1 / x */
    for (int power = -3; power < POWERS; power++) {
        if (power >= 0) {
            crc->forward[power] = ahead;
            crc->backward[power] = back;
        }
        ahead = crc_multiply(ahead, ahead, tables->polynomial);
        back = crc_multiply(back, back, tables->polynomial);
    }
    for (uint32_t i = 0; i < CRC_NIBBLES * 16; i++) {
        uint32_t word = i / 16 / 8, shift = i / 16 % 8 * 4;
        tables->nibbles[i] = move(crc, i % 16 << shift, crc->forward, CRC_ROW_BYTES - 4 * word);
    }
    for (uint32_t i = 0; i < CRC_COLUMNS; i++)
        tables->to_row_start[i] = move(crc, CRC_ONE, crc->backward, 16 * i);
    for (uint32_t byte = 0; byte < 4; byte++)
        for (uint32_t value = 0; value < 256; value++)
            crc->over_chunk[byte][value] = move(crc, value << 8 * byte, crc->forward, CHUNK_BYTES);
}

static void make_all_tables(void)
{
    make_tables(&ieee);
    make_tables(&castagnoli);
}

static void need_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_all_tables);
}

static void init(union hash_state *state)
{
    need_tables();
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
        sum = move(crc, sum, crc->forward, bytes) ^
              move(crc, *sums, crc->backward, -bytes % CRC_ROW_BYTES);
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
        need_tables();                                                                             \
        return &(variant).tables;                                                                  \
    }                                                                                              \
    static void name##_absorb(union hash_state *state, const void *sums, uint64_t bytes,           \
                              bool last)                                                           \
    {                                                                                              \
        (void)last;                                                                                \
        absorb(&(variant), state, sums, bytes);                                                    \
    }                                                                                              \
    static void name##_zeros(union hash_state *state, uint64_t bytes)                              \
    {                                                                                              \
        state->crc = move(&(variant), state->crc, (variant).forward, bytes);                       \
    }                                                                                              \
    const struct hasher hasher_##name = {                                                          \
        .kernel = KERNEL_CRC,                                                                      \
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

DEFINE_HASHER(crc32, ieee);
DEFINE_HASHER(crc32c, castagnoli);
