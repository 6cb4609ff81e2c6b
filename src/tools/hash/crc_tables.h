/* The tables of cl/hash/crc.cl, and those that join its remainders. */
#pragma once

#include "common/abi.h"
#include "hash/hash_abi.h"

#define CRC_POWERS 63 /* bits in the size of a file */

/* Multiplying a remainder by x^8 moves it forward over one zero byte, and by x^-8 backward. */
struct crc {
    struct crc_tables tables;
    uint32_t forward[CRC_POWERS], backward[CRC_POWERS]; /* the factors for 1, 2, 4... bytes */
    uint32_t over_chunk[4][256]; /* each byte of a remainder, moved over a chunk */
};

/* The tables of CRC-32 and CRC-32C, which are computed at the first call. Thread-safe. */
const struct crc *crc_ieee(void);
const struct crc *crc_castagnoli(void);

/* Moves a remainder over `bytes` zeros. `factors` is `crc->forward` or `crc->backward`. */
uint32_t crc_move(const struct crc *crc, uint32_t remainder, const uint32_t *factors,
                  uint64_t bytes);
