/*
 * Hash algorithms that work in parallel inside one file: a kernel reduces each block to a few sums,
 * and the host chains those. The kernel takes a tile a work-group, and writes its sums from the
 * block that the tile's note gives.
 */
#pragma once

#include "device/device.h"
#include "request/request.h"

#define HASHER_ENDING_BYTES 240
#define HASHER_INPUT_BYTES XXH3_SECRET_BYTES
#define HASHER_DIGEST_TEXT 65 /* with a NUL */

struct hash_state {
    uint64_t words[8];
    uint8_t input[HASHER_INPUT_BYTES]; /* for the kernel; the same for every file */
};

struct hasher {
    enum device_kernel kernel;
    uint32_t block_bytes; /* divides WINDOW_GRAIN */
    uint32_t sum_bytes;   /* of one block */

    /* Makes the state in which every file starts. */
    void (*init)(struct hash_state *state);

    /* Takes the next blocks. With `last`, they are the last of the file. */
    void (*absorb)(struct hash_state *state, const void *sums, size_t blocks, bool last);

    /* How many of a file's last bytes `finish` wants: at most its size and HASHER_ENDING_BYTES. */
    size_t (*ending_length)(uint64_t size);

    void (*finish)(struct hash_state *state, uint64_t size, const uint8_t *ending,
                   char digest[HASHER_DIGEST_TEXT]);
};

extern const struct hasher hasher_xxh3;
