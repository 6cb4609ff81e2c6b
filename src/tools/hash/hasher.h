/*
 * A hasher is the host's half of a parallel algorithm: one that can work on all blocks of a file at
 * once. A kernel reduces each block to a few bytes, called its sum, and the hasher chains the sums
 * in order. The kernel gets one work-group for each tile; see struct hash_params in
 * cl/hash/hash_abi.h.
 */
#pragma once

#include "device/device.h"

#define HASHER_ENDING_BYTES 240
#define BLAKE3_LEVELS 48 /* of the tree above the tiles, in the largest file */

/* The running state of one file's hash. */
union hash_state {
    uint64_t xxh3[8];
    uint32_t crc;
    struct {
        uint64_t tiles;
        unsigned depth;
        /* The subtrees that await a sibling, the largest first. */
        uint32_t subtrees[BLAKE3_LEVELS][8];
    } blake3;
};

struct hasher {
    const struct kernel *kernel;
    uint32_t group_size;
    uint32_t block_bytes; /* CHUNK_BYTES, or a divisor of WINDOW_GRAIN */
    uint32_t sum_bytes;   /* of one block */

    /* Optional: constants for the kernel. They are made at the first call. */
    const void *(*input)(void);
    size_t input_bytes;

    void (*init)(union hash_state *state);

    /*
     * Chains the sums for the next `bytes` of the file: whole chunks, unless they are the `last`.
     */
    void (*absorb)(union hash_state *state, const void *sums, uint64_t bytes, bool last);

    /*
     * Optional: hashes whole chunks of zeros without a kernel, up to `zeros_at_once` bytes a call.
     */
    void (*absorb_zeros)(union hash_state *state, uint64_t bytes);
    uint64_t zeros_at_once;

    /*
     * Optional: how many of a file's last bytes `finish` needs as `ending`; at most
     * HASHER_ENDING_BYTES.
     */
    size_t (*ending_length)(uint64_t size);

    void (*finish)(union hash_state *state, uint64_t size, const uint8_t *ending, uint8_t *digest);
};

extern const struct hasher hasher_xxh3, hasher_xxh128, hasher_blake3, hasher_crc32, hasher_crc32c;

/* Writes the low `bytes` bytes of a number, big-endian. */
static inline void hash_put_number(uint8_t *digest, uint64_t number, size_t bytes)
{
    for (; bytes; number >>= 8)
        digest[--bytes] = (uint8_t)number;
}
