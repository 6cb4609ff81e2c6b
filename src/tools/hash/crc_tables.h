/* The tables of cl/hash/crc.cl, and those that join its remainders. */
#pragma once

#include "common/abi.h"
#include "hash/hash_abi.h"

#define CRC_POWERS 63 /* bits in the size of a file */

/* Multiplying a remainder by x to the 8 moves it over one byte of zeros. */
struct crc {
    struct crc_tables tables;
    uint32_t forward[CRC_POWERS], backward[CRC_POWERS]; /* the factors for 1, 2, 4... bytes */
    uint32_t over_chunk[4][256]; /* each byte of a remainder, moved over a chunk */
};

/* They are made at the first call. */
const struct crc *crc_ieee(void);
const struct crc *crc_castagnoli(void);

/* `factors` is `forward` or `backward`. */
uint32_t crc_move(const struct crc *crc, uint32_t remainder, const uint32_t *factors,
                  uint64_t bytes);
