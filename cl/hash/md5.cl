/* MD5, built on serial.cl. */
#include "hash/hash_abi.h"

#include "common/block.cl"
#include "hash/md5_core.h"

INLINE void absorb(uint state[8], uint16 block, int left, ulong size)
{
    uint w[16];
    pad_block(w, block, left, size, false);
    md5_compress(state, w);
}

#define SERIAL_KERNEL md5_slices
#define TRAILER_BYTES PADDING_BYTES
#include "hash/serial.cl"
