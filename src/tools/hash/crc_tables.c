#include "tools/hash/crc_tables.h"

#include <pthread.h>

#include "hash/crc_core.h"

static struct crc ieee = {.tables.polynomial = 0xedb88320};
static struct crc castagnoli = {.tables.polynomial = 0x82f63b78};

uint32_t crc_move(const struct crc *crc, uint32_t remainder, const uint32_t *factors,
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
    for (int power = -3; power < CRC_POWERS; power++) {
        if (power >= 0) {
            crc->forward[power] = ahead;
            crc->backward[power] = back;
        }
        ahead = crc_multiply(ahead, ahead, tables->polynomial);
        back = crc_multiply(back, back, tables->polynomial);
    }
    for (uint32_t i = 0; i < CRC_NIBBLES * 16; i++) {
        uint32_t word = i / 16 / 8, shift = i / 16 % 8 * 4;
        tables->nibbles[i] = crc_move(crc, i % 16 << shift, crc->forward, CRC_ROW_BYTES - 4 * word);
    }
    for (uint32_t i = 0; i < CRC_COLUMNS; i++)
        tables->to_row_start[i] = crc_move(crc, CRC_ONE, crc->backward, 16 * i);
    for (uint32_t byte = 0; byte < 4; byte++)
        for (uint32_t value = 0; value < 256; value++)
            crc->over_chunk[byte][value] =
                crc_move(crc, value << 8 * byte, crc->forward, CHUNK_BYTES);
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

const struct crc *crc_ieee(void)
{
    need_tables();
    return &ieee;
}

const struct crc *crc_castagnoli(void)
{
    need_tables();
    return &castagnoli;
}
