/* SHA-1 (FIPS 180-4), in the frame of serial.cl. */
#include "block.cl"

INLINE uint mix_step(uint step, uint b, uint c, uint d)
{
    if (step < 20)
        return (d ^ (b & (c ^ d))) + 0x5a827999U;
    if (step < 40)
        return (b ^ c ^ d) + 0x6ed9eba1U;
    if (step < 60)
        return ((b & c) | (d & (b | c))) + 0x8f1bbcdcU;
    return (b ^ c ^ d) + 0xca62c1d6U;
}

INLINE void absorb(uint state[8], uint16 block, int left, ulong size)
{
    uint w[16];
    pad_block(w, block, left, size, true);
    uint a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
#pragma unroll
    for (uint i = 0; i < 80; i++) {
        if (i >= 16)
            w[i % 16] =
                rotate(w[(i - 3) % 16] ^ w[(i - 8) % 16] ^ w[(i - 14) % 16] ^ w[i % 16], 1U);
        uint sum = e + w[i % 16] + mix_step(i, b, c, d) + rotate(a, 5U);
        e = d, d = c, c = rotate(b, 30U), b = a, a = sum;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

#define SERIAL_KERNEL sha1_slices
#define TRAILER_BYTES PADDING_BYTES
#include "serial.cl"
