/* The serial part of XXH3 (64 bits, seed 0), after the block sums of cl/xxh3.cl. */
#define XXH_STATIC_LINKING_ONLY
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "jobs/hasher.h"

#define ACCUMULATORS 8
#define SHORT_INPUT_BYTES 240 /* up to here XXH3 is another algorithm, with no blocks */

/* Where each step's key starts in the secret. */
#define SCRAMBLE_KEY (XXH3_SECRET_BYTES - XXH3_STRIPE_BYTES)
#define LAST_STRIPE_KEY (SCRAMBLE_KEY - 7)
#define MERGE_KEY 11

#define PRIME32_1 0x9e3779b1U
#define PRIME32_2 0x85ebca77U
#define PRIME32_3 0xc2b2ae3dU
#define PRIME64_1 0x9e3779b185ebca87U
#define PRIME64_2 0xc2b2ae3d27d4eb4fU
#define PRIME64_3 0x165667b19e3779f9U
#define PRIME64_4 0x85ebca77c2b2ae63U
#define PRIME64_5 0x27d4eb2f165667c5U
#define AVALANCHE_PRIME 0x165667919e3779f9U

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static void init(struct hash_state *state)
{
    *state = (struct hash_state){.words = {PRIME32_3, PRIME64_1, PRIME64_2, PRIME64_3, PRIME64_4,
                                           PRIME32_2, PRIME64_5, PRIME32_1}};
    XXH3_generateSecret_fromSeed(state->input, 0);
}

static void absorb(struct hash_state *state, const void *block_sums, size_t blocks, bool last)
{
    /* Local copies, so that they stay in registers. */
    uint64_t words[ACCUMULATORS], key[ACCUMULATORS];
    memcpy(words, state->words, sizeof words);
    memcpy(key, state->input + SCRAMBLE_KEY, sizeof key);
    const uint64_t *sums = block_sums;
    for (size_t block = last; block < blocks; block++, sums += ACCUMULATORS) {
#pragma GCC unroll 8
        for (size_t i = 0; i < ACCUMULATORS; i++) {
            uint64_t word = words[i] + sums[i];
            words[i] = (word ^ word >> 47 ^ key[i]) * PRIME32_1;
        }
    }
    /* A file's last block is not scrambled. */
    for (size_t i = 0; i < ACCUMULATORS; i++)
        state->words[i] = words[i] + (last ? sums[i] : 0);
}

static size_t ending_length(uint64_t size)
{
    return size <= SHORT_INPUT_BYTES ? size : XXH3_STRIPE_BYTES;
}

static void add_last_stripe(struct hash_state *state, const uint8_t *stripe)
{
    for (size_t i = 0; i < ACCUMULATORS; i++) {
        uint64_t data = word_at(stripe, i);
        uint64_t keyed = data ^ word_at(state->input + LAST_STRIPE_KEY, i);
        state->words[i ^ 1] += data;
        state->words[i] += (keyed & UINT32_MAX) * (keyed >> 32);
    }
}

static uint64_t merge(const struct hash_state *state, uint64_t size)
{
    const uint8_t *key = state->input + MERGE_KEY;
    uint64_t hash = size * PRIME64_1;
    for (size_t i = 0; i < ACCUMULATORS; i += 2) {
        __uint128_t product = (__uint128_t)(state->words[i] ^ word_at(key, i)) *
                              (state->words[i + 1] ^ word_at(key, i + 1));
        hash += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    hash = (hash ^ hash >> 37) * AVALANCHE_PRIME;
    return hash ^ hash >> 32;
}

static void finish(struct hash_state *state, uint64_t size, const uint8_t *ending,
                   char digest[HASHER_DIGEST_TEXT])
{
    uint64_t hash;
    if (size <= SHORT_INPUT_BYTES) {
        hash = XXH3_64bits(ending, size);
    } else {
        add_last_stripe(state, ending);
        hash = merge(state, size);
    }
    snprintf(digest, HASHER_DIGEST_TEXT, "%016" PRIx64, hash);
}

const struct hasher hasher_xxh3 = {
    .kernel = KERNEL_XXH3_BLOCKS,
    .block_bytes = XXH3_BLOCK_BYTES,
    .sum_bytes = ACCUMULATORS * sizeof(uint64_t),
    .init = init,
    .absorb = absorb,
    .ending_length = ending_length,
    .finish = finish,
};
