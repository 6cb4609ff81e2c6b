/* SHA-256, built on serial.cl. */
#include "hash/hash_abi.h"

#include "common/block.cl"
#include "hash/sha256_core.h"

INLINE void absorb(uint state[8], uint16 block, int left, ulong size)
{
    uint w[16];
    pad_block(w, block, left, size, true);
    sha256_compress(state, w);
}

#define SERIAL_KERNEL sha256_slices
#define TRAILER_BYTES PADDING_BYTES
#include "hash/serial.cl"
