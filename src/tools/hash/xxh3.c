/* The hashers for XXH3 (64 and 128 bits, seed 0), which chain the block sums of cl/hash/xxh3.cl. */
#define XXH_STATIC_LINKING_ONLY
#include <pthread.h>
#include <string.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "tools/hash/hasher.h"
#include "tools/hash/kernels.h"

#define ACCUMULATORS 8
#define SHORT_INPUT_BYTES 240     /* up to here XXH3 is another algorithm, with no blocks */
#define VECTOR_BLOCKS 32          /* fewer are chained without vectors */
#define PREFETCH_BYTES 4096       /* the sums arrive in memory, not in the cache */
#define ZEROS_AT_ONCE (256 * MIB) /* about a millisecond */

/* Where each step's key starts in the secret. */
#define SCRAMBLE_KEY (XXH3_SECRET_BYTES - XXH3_STRIPE_BYTES)
#define LAST_STRIPE_KEY (SCRAMBLE_KEY - 7)
#define LOW_MERGE_KEY 11
#define HIGH_MERGE_KEY (SCRAMBLE_KEY - 11)

#define PRIME32_1 0x9e3779b1U
#define PRIME32_2 0x85ebca77U
#define PRIME32_3 0xc2b2ae3dU
#define PRIME64_1 0x9e3779b185ebca87U
#define PRIME64_2 0xc2b2ae3d27d4eb4fU
#define PRIME64_3 0x165667b19e3779f9U
#define PRIME64_4 0x85ebca77c2b2ae63U
#define PRIME64_5 0x27d4eb2f165667c5U
#define AVALANCHE_PRIME 0x165667919e3779f9U

static uint8_t secret[XXH3_SECRET_BYTES];
static uint64_t zero_sums[ACCUMULATORS]; /* of a block of zeros */

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static void add_stripe(uint64_t *words, const uint8_t *stripe, const uint8_t *key)
{
    for (size_t i = 0; i < ACCUMULATORS; i++) {
        uint64_t data = word_at(stripe, i), keyed = data ^ word_at(key, i);
        words[i ^ 1] += data;
        words[i] += (keyed & UINT32_MAX) * (keyed >> 32);
    }
}

static void make_constants(void)
{
    static const uint8_t zeros[XXH3_STRIPE_BYTES];
    XXH3_generateSecret_fromSeed(secret, 0);
    for (size_t stripe = 0; stripe < XXH3_BLOCK_BYTES / XXH3_STRIPE_BYTES; stripe++)
        add_stripe(zero_sums, zeros, secret + stripe * sizeof(uint64_t));
}

static const void *input(void)
{
    return secret;
}

static void init(union hash_state *state)
{
    static const uint64_t initial[] = {PRIME32_3, PRIME64_1, PRIME64_2, PRIME64_3,
                                       PRIME64_4, PRIME32_2, PRIME64_5, PRIME32_1};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_constants);
    memcpy(state->xxh3, initial, sizeof initial);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void chain_avx2(uint64_t *state, const uint64_t *sums,
                                                       size_t stride, uint64_t blocks)
{
    const __m256i prime = _mm256_set1_epi64x(PRIME32_1);
    __m256i words[2], keys[2];
    memcpy(words, state, sizeof words);
    memcpy(keys, secret + SCRAMBLE_KEY, sizeof keys);
    for (; blocks; blocks--, sums += stride) {
        __builtin_prefetch((const char *)sums + PREFETCH_BYTES, 0, 2);
#pragma GCC unroll 2
        for (size_t i = 0; i < 2; i++) {
            __m256i word =
                _mm256_add_epi64(words[i], _mm256_loadu_si256((const void *)(sums + 4 * i)));
            __m256i keyed = word ^ keys[i];
            /* The shift by 47 leaves the high halves alone, so they need not wait for it. */
            __m256i high = _mm256_mul_epu32(_mm256_srli_epi64(keyed, 32), prime);
            __m256i low = _mm256_mul_epu32(keyed ^ _mm256_srli_epi64(word, 47), prime);
            words[i] = _mm256_add_epi64(low, _mm256_slli_epi64(high, 32));
        }
    }
    memcpy(state, words, sizeof words);
}
#endif

/* Adds and scrambles the sums of each block. They lie `stride` words apart. */
static void chain(uint64_t *state, const uint64_t *sums, size_t stride, uint64_t blocks)
{
#ifdef __x86_64__
    if (blocks >= VECTOR_BLOCKS && __builtin_cpu_supports("avx2")) {
        chain_avx2(state, sums, stride, blocks);
        return;
    }
#endif
    /* Local copies, so that they stay in registers. */
    uint64_t words[ACCUMULATORS], key[ACCUMULATORS];
    memcpy(words, state, sizeof words);
    memcpy(key, secret + SCRAMBLE_KEY, sizeof key);
    for (; blocks; blocks--, sums += stride) {
        __builtin_prefetch((const char *)sums + PREFETCH_BYTES, 0, 2);
#pragma GCC unroll 8
        for (size_t i = 0; i < ACCUMULATORS; i++) {
            uint64_t word = words[i] + sums[i];
            words[i] = (word ^ word >> 47 ^ key[i]) * PRIME32_1;
        }
    }
    memcpy(state, words, sizeof words);
}

static void absorb(union hash_state *state, const void *block_sums, uint64_t bytes, bool last)
{
    const uint64_t *sums = block_sums;
    uint64_t blocks = div_up(bytes, XXH3_BLOCK_BYTES) - last;
    chain(state->xxh3, sums, ACCUMULATORS, blocks);
    /* A file's last block is not scrambled. */
    for (size_t i = 0; last && i < ACCUMULATORS; i++)
        state->xxh3[i] += sums[blocks * ACCUMULATORS + i];
}

static void absorb_zeros(union hash_state *state, uint64_t bytes)
{
    chain(state->xxh3, zero_sums, 0, bytes / XXH3_BLOCK_BYTES);
}

static size_t ending_length(uint64_t size)
{
    return size <= SHORT_INPUT_BYTES ? size : XXH3_STRIPE_BYTES;
}

static uint64_t merge(const uint64_t *words, const uint8_t *key, uint64_t hash)
{
    for (size_t i = 0; i < ACCUMULATORS; i += 2) {
        __uint128_t product =
            (__uint128_t)(words[i] ^ word_at(key, i)) * (words[i + 1] ^ word_at(key, i + 1));
        hash += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    hash = (hash ^ hash >> 37) * AVALANCHE_PRIME;
    return hash ^ hash >> 32;
}

/* Finishes an input longer than SHORT_INPUT_BYTES. The low half is also the 64-bit hash. */
static XXH128_hash_t finish_long(union hash_state *state, uint64_t size, const uint8_t *ending)
{
    add_stripe(state->xxh3, ending, secret + LAST_STRIPE_KEY);
    return (XXH128_hash_t){
        .low64 = merge(state->xxh3, secret + LOW_MERGE_KEY, size * PRIME64_1),
        .high64 = merge(state->xxh3, secret + HIGH_MERGE_KEY, ~(size * PRIME64_2)),
    };
}

static void finish_64(union hash_state *state, uint64_t size, const uint8_t *ending,
                      uint8_t *digest)
{
    uint64_t hash = size <= SHORT_INPUT_BYTES ? XXH3_64bits(ending, size)
                                              : finish_long(state, size, ending).low64;
    hash_put_number(digest, hash, sizeof hash);
}

static void finish_128(union hash_state *state, uint64_t size, const uint8_t *ending,
                       uint8_t *digest)
{
    XXH128_hash_t hash =
        size <= SHORT_INPUT_BYTES ? XXH3_128bits(ending, size) : finish_long(state, size, ending);
    hash_put_number(digest, hash.high64, sizeof hash.high64);
    hash_put_number(digest + sizeof hash.high64, hash.low64, sizeof hash.low64);
}

#define XXH3_HASHER(finisher)                                                                      \
    {                                                                                              \
        .kernel = &kernel_xxh3_blocks, .group_size = XXH3_GROUP_SIZE,                              \
        .block_bytes = XXH3_BLOCK_BYTES, .sum_bytes = sizeof zero_sums, .input = input,            \
        .input_bytes = sizeof secret, .init = init, .absorb = absorb,                              \
        .absorb_zeros = absorb_zeros, .zeros_at_once = ZEROS_AT_ONCE,                              \
        .ending_length = ending_length, .finish = (finisher),                                      \
    }

const struct hasher hasher_xxh3 = XXH3_HASHER(finish_64);
const struct hasher hasher_xxh128 = XXH3_HASHER(finish_128);
