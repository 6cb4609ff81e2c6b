/*
 * Arithmetic on CRC remainders, for the kernel and the host alike. The polynomials are reflected,
 * so the top bit is the constant term.
 */

#define CRC_ONE 0x80000000U

static inline uint32_t crc_multiply(uint32_t a, uint32_t b, uint32_t polynomial)
{
    uint32_t product = 0;
    for (; a; a <<= 1) {
        product ^= b & (0U - (a >> 31));
        b = b >> 1 ^ (polynomial & (0U - (b & 1)));
    }
    return product;
}
