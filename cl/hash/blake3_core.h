/*
 * BLAKE3's compression function, for the kernel and the host alike. Whoever includes this defines
 * the type blake3_word, which may be a vector, BLAKE3_RIGHT(word, bits) to rotate one, INLINE, and
 * UNROLL to go before a loop.
 */

#define BLAKE3_IV                                                                                  \
    {                                                                                              \
        0x6a09e667U, 0xbb67ae85U, 0x3c6ef372U, 0xa54ff53aU, 0x510e527fU, 0x9b05688cU, 0x1f83d9abU, \
            0x5be0cd19U                                                                            \
    }

#define BLAKE3_CHUNK_START 1U
#define BLAKE3_CHUNK_END 2U
#define BLAKE3_PARENT 4U
#define BLAKE3_ROOT 8U

INLINE void blake3_mix(blake3_word v[16], int a, int b, int c, int d, blake3_word x, blake3_word y)
{
    v[a] += v[b] + x;
    v[d] = BLAKE3_RIGHT(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = BLAKE3_RIGHT(v[b] ^ v[c], 12);
    v[a] += v[b] + y;
    v[d] = BLAKE3_RIGHT(v[d] ^ v[a], 8);
    v[c] += v[d];
    v[b] = BLAKE3_RIGHT(v[b] ^ v[c], 7);
}

/*
 * `block_params` is the counter's low and high words, the block's length and the flags. This
 * overwrites `m`.
 */
INLINE void blake3_compress(blake3_word chain[8], blake3_word m[16],
                            const blake3_word block_params[4])
{
    const uint32_t iv[8] = BLAKE3_IV;
    const blake3_word zero = {0};
    blake3_word v[16] = {chain[0],        chain[1],        chain[2],        chain[3],
                         chain[4],        chain[5],        chain[6],        chain[7],
                         zero + iv[0],    zero + iv[1],    zero + iv[2],    zero + iv[3],
                         block_params[0], block_params[1], block_params[2], block_params[3]};
    UNROLL
    for (int round = 0; round < 7; round++) {
        blake3_mix(v, 0, 4, 8, 12, m[0], m[1]);
        blake3_mix(v, 1, 5, 9, 13, m[2], m[3]);
        blake3_mix(v, 2, 6, 10, 14, m[4], m[5]);
        blake3_mix(v, 3, 7, 11, 15, m[6], m[7]);
        blake3_mix(v, 0, 5, 10, 15, m[8], m[9]);
        blake3_mix(v, 1, 6, 11, 12, m[10], m[11]);
        blake3_mix(v, 2, 7, 8, 13, m[12], m[13]);
        blake3_mix(v, 3, 4, 9, 14, m[14], m[15]);
        const blake3_word next[16] = {m[2], m[6],  m[3],  m[10], m[7], m[0],  m[4],  m[13],
                                      m[1], m[11], m[12], m[5],  m[9], m[14], m[15], m[8]};
        UNROLL
        for (int i = 0; i < 16; i++)
            m[i] = next[i];
    }
    UNROLL
    for (int i = 0; i < 8; i++)
        chain[i] = v[i] ^ v[i + 8];
}
