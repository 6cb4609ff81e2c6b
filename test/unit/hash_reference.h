/* Every algorithm over bytes in memory: by its own library, or else in the plainest way. */
#pragma once

#include <openssl/evp.h>
#include <string.h>
#include <xxhash.h>

#include "tools/hash/options.h"

static inline uint32_t reference_crc(uint32_t polynomial, const uint8_t *data, size_t length)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < length; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (polynomial & -(crc & 1));
    }
    return ~crc;
}

static inline uint64_t reference_fnv(const uint8_t *data, size_t length)
{
    uint64_t hash = 14695981039346656037U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ data[i]) * 1099511628211U;
    return hash;
}

static const uint32_t reference_iv[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

static inline void reference_compress(uint32_t chain[8], const void *block, size_t length,
                                      uint64_t counter, uint32_t flags)
{
    static const uint8_t order[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
    static const unsigned turns[4] = {16, 12, 8, 7};
    uint32_t m[16] = {0},
             v[16] = {[12] = (uint32_t)counter, (uint32_t)(counter >> 32), (uint32_t)length, flags};
    memcpy(m, block, length);
    memcpy(v, chain, 32);
    memcpy(v + 8, reference_iv, 16);
    for (int round = 0; round < 7; round++) {
        for (int step = 0; step < 16; step++) {
            int column = step / 2 % 4, slant = step / 8;
            uint32_t *a = &v[column], *b = &v[4 + (column + slant) % 4];
            uint32_t *c = &v[8 + (column + 2 * slant) % 4], *d = &v[12 + (column + 3 * slant) % 4];
            const unsigned *turn = turns + step % 2 * 2;
            *d ^= *a += *b + m[step];
            *d = *d >> turn[0] | *d << (32 - turn[0]);
            *b ^= *c += *d;
            *b = *b >> turn[1] | *b << (32 - turn[1]);
        }
        uint32_t before[16];
        memcpy(before, m, sizeof m);
        for (int i = 0; i < 16; i++)
            m[i] = before[order[i]];
    }
    for (int i = 0; i < 8; i++)
        chain[i] = v[i] ^ v[i + 8];
}

/* The flags are 1 and 2 for a leaf's first and last block, 4 for a parent and 8 for the root. */
static inline void reference_blake3(uint32_t out[8], const uint8_t *data, size_t start, size_t end,
                                    uint32_t root)
{
    memcpy(out, reference_iv, sizeof reference_iv);
    if (end - start > KIB) {
        size_t left = KIB;
        while (2 * left < end - start)
            left *= 2;
        uint32_t children[16];
        reference_blake3(children, data, start, start + left, 0);
        reference_blake3(children + 8, data, start + left, end, 0);
        reference_compress(out, children, sizeof children, 0, 4 | root);
        return;
    }
    for (size_t at = start; at == start || at < end; at += 64)
        reference_compress(out, data + at, min_u64(end - at, 64), start / KIB,
                           (at == start) | (at + 64 >= end ? 2 | root : 0));
}

/* Adds the digest in hexadecimal. */
static inline void reference_digest(struct buf *out, enum hash_algorithm algorithm,
                                    const uint8_t *data, size_t length)
{
    uint32_t words[EVP_MAX_MD_SIZE / 4] = {0};
    switch (algorithm) {
    case HASH_XXH3:
        XXH64_canonicalFromHash((void *)words, XXH3_64bits(data, length));
        break;
    case HASH_XXH128:
        XXH128_canonicalFromHash((void *)words, XXH3_128bits(data, length));
        break;
    case HASH_XXH64:
        XXH64_canonicalFromHash((void *)words, XXH64(data, length, 0));
        break;
    case HASH_XXH32:
        XXH32_canonicalFromHash((void *)words, XXH32(data, length, 0));
        break;
    case HASH_BLAKE3:
        reference_blake3(words, data, 0, length, 8);
        break;
    case HASH_CRC32:
    case HASH_CRC32C:
        buf_printf(out, "%08x",
                   reference_crc(algorithm == HASH_CRC32 ? 0xedb88320 : 0x82f63b78, data, length));
        return;
    case HASH_FNV1A64:
        buf_printf(out, "%016llx", (unsigned long long)reference_fnv(data, length));
        return;
    default:
        EVP_Digest(data, length, (uint8_t *)words, NULL,
                   EVP_get_digestbyname(hash_algorithm_name(algorithm)), NULL);
    }
    for (size_t i = 0; i < hash_digest_bytes(algorithm); i++)
        buf_printf(out, "%02x", ((const uint8_t *)words)[i]);
}
