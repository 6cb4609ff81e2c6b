/*
 * SHA-1's compression function (FIPS 180-4), for the kernel and the host alike. For the host,
 * whoever includes this defines uint, constant, rotate(), INLINE and UNROLL.
 */

INLINE uint sha1_mix_step(uint step, uint b, uint c, uint d)
{
    if (step < 20)
        return (d ^ (b & (c ^ d))) + 0x5a827999U;
    if (step < 40)
        return (b ^ c ^ d) + 0x6ed9eba1U;
    if (step < 60)
        return ((b & c) | (d & (b | c))) + 0x8f1bbcdcU;
    return (b ^ c ^ d) + 0xca62c1d6U;
}

INLINE void sha1_compress(uint state[8], uint w[16])
{
    uint a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    UNROLL
    for (uint i = 0; i < 80; i++) {
        if (i >= 16)
            w[i % 16] =
                rotate(w[(i - 3) % 16] ^ w[(i - 8) % 16] ^ w[(i - 14) % 16] ^ w[i % 16], 1U);
        uint sum = e + w[i % 16] + sha1_mix_step(i, b, c, d) + rotate(a, 5U);
        e = d, d = c, c = rotate(b, 30U), b = a, a = sum;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}
