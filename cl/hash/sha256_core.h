/*
 * SHA-256's compression function (FIPS 180-4), for the kernel and the host alike. For the host,
 * whoever includes this defines uint, constant, rotate(), INLINE and UNROLL.
 */

/* The fractions of the cube roots of the first primes. */
constant uint sha256_addends[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

INLINE uint sha256_right(uint word, uint bits)
{
    return rotate(word, 32 - bits);
}

INLINE void sha256_compress(uint state[8], uint w[16])
{
    uint a = state[0], b = state[1], c = state[2], d = state[3];
    uint e = state[4], f = state[5], g = state[6], h = state[7];
    UNROLL
    for (uint i = 0; i < 64; i++) {
        if (i >= 16) {
            uint far = w[(i - 15) % 16], near = w[(i - 2) % 16];
            w[i % 16] += (sha256_right(far, 7) ^ sha256_right(far, 18) ^ far >> 3) +
                         w[(i - 7) % 16] +
                         (sha256_right(near, 17) ^ sha256_right(near, 19) ^ near >> 10);
        }
        uint sum = h + sha256_addends[i] + w[i % 16] + (g ^ (e & (f ^ g))) +
                   (sha256_right(e, 6) ^ sha256_right(e, 11) ^ sha256_right(e, 25));
        uint mixed = (sha256_right(a, 2) ^ sha256_right(a, 13) ^ sha256_right(a, 22)) +
                     ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + sum;
        d = c, c = b, b = a, a = sum + mixed;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}
