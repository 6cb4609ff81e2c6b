/* FNV-1a with 64 bits, built on serial.cl. The state has the high word first. */
#include "hash/hash_abi.h"

#include "common/block.cl"

INLINE void absorb(uint state[8], uint16 block, int left, ulong size)
{
    uint w[16];
    block_words(w, block);
    ulong hash = upsample(state[0], state[1]);
#pragma unroll
    for (int i = 0; i < BLOCK_BYTES; i++)
        if (i < left)
            hash = (hash ^ (w[i / 4] >> i % 4 * 8 & 0xff)) * FNV_PRIME;
    state[0] = (uint)(hash >> 32), state[1] = (uint)hash;
}

#define SERIAL_KERNEL fnv1a64_slices
#define TRAILER_BYTES 0
#include "hash/serial.cl"
