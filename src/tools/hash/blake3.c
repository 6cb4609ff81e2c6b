/*
 * The hasher for BLAKE3. cl/hash/blake3.cl hashes each tile, and this builds the tree above them.
 */
#include <string.h>

#include "tools/hash/hasher.h"
#include "tools/hash/kernels.h"

/*
 * This many parents are hashed at once in SIMD lanes. One at a time, the host would be the limit.
 */
#define WIDTH 4
typedef uint32_t blake3_word __attribute__((vector_size(WIDTH * sizeof(uint32_t))));

#define BLAKE3_RIGHT(word, bits) ((word) >> (bits) | (word) << (32 - (bits)))
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#include "hash/blake3_core.h"

#define NODE_WORDS 8
#define NODE_BYTES (NODE_WORDS * sizeof(uint32_t))
#define BATCH_TILES 256

/*
 * Compresses up to WIDTH blocks of 16 words, each from the IV, into as many nodes. `nodes` may
 * overlap `blocks`.
 */
static void compress(uint32_t *nodes, const uint32_t *blocks, size_t count, uint32_t length,
                     uint32_t flags)
{
    static const uint32_t iv[NODE_WORDS] = BLAKE3_IV;
    const blake3_word zero = {0}, block_params[4] = {zero, zero, zero + length, zero + flags};
    blake3_word chain[NODE_WORDS], m[16] = {0};
    for (size_t i = 0; i < NODE_WORDS; i++)
        chain[i] = zero + iv[i];
    for (size_t lane = 0; lane < count; lane++)
        for (size_t i = 0; i < 16; i++)
            m[i][lane] = blocks[lane * 16 + i];
    blake3_compress(chain, m, block_params);
    for (size_t lane = 0; lane < count; lane++)
        for (size_t i = 0; i < NODE_WORDS; i++)
            nodes[lane * NODE_WORDS + i] = chain[i][lane];
}

/*
 * Reduces `count` nodes, a power of two, to the top of their subtree, which is left in the first.
 */
static void reduce(uint32_t *nodes, size_t count)
{
    while (count /= 2)
        for (size_t i = 0; i < count; i += WIDTH)
            compress(nodes + i * NODE_WORDS, nodes + 2 * i * NODE_WORDS, min_u64(count - i, WIDTH),
                     2 * NODE_BYTES, BLAKE3_PARENT);
}

static void join_last_two(union hash_state *state, uint32_t flags)
{
    uint32_t pair[2 * NODE_WORDS], *first = state->blake3.subtrees[--state->blake3.depth - 1];
    memcpy(pair, first, sizeof pair);
    compress(first, pair, 1, sizeof pair, flags);
}

static void init(union hash_state *state)
{
    state->blake3.tiles = 0;
    state->blake3.depth = 0;
}

/* Subtrees are joined only when more follows, since the root is hashed with a flag of its own. */
static void push(union hash_state *state, const uint32_t *subtree, uint64_t tiles)
{
    while (state->blake3.depth > (unsigned)__builtin_popcountll(state->blake3.tiles))
        join_last_two(state, BLAKE3_PARENT);
    memcpy(state->blake3.subtrees[state->blake3.depth++], subtree, NODE_BYTES);
    state->blake3.tiles += tiles;
}

static void absorb(union hash_state *state, const void *sums, uint64_t bytes, bool last)
{
    const uint32_t *next = sums;
    for (uint64_t left = div_up(bytes, CHUNK_BYTES); left;) {
        uint64_t count = BATCH_TILES;
        while (count > 1 && (count > left - last || state->blake3.tiles % count))
            count /= 2;
        uint32_t nodes[BATCH_TILES * NODE_WORDS];
        memcpy(nodes, next, count * NODE_BYTES);
        reduce(nodes, count);
        push(state, nodes, count);
        next += count * NODE_WORDS;
        left -= count;
    }
}

static void finish(union hash_state *state, uint64_t size, const uint8_t *ending, uint8_t *digest)
{
    static const uint32_t empty[16];
    (void)ending;
    if (!size)
        compress(state->blake3.subtrees[0], empty, 1, 0,
                 BLAKE3_CHUNK_START | BLAKE3_CHUNK_END | BLAKE3_ROOT);
    while (state->blake3.depth > 1)
        join_last_two(state, BLAKE3_PARENT | (state->blake3.depth == 2 ? BLAKE3_ROOT : 0));
    memcpy(digest, state->blake3.subtrees[0], NODE_BYTES);
}

const struct hasher hasher_blake3 = {
    .kernel = &kernel_blake3,
    .group_size = BLAKE3_LEAVES,
    .block_bytes = CHUNK_BYTES,
    .sum_bytes = NODE_BYTES,
    .init = init,
    .absorb = absorb,
    .finish = finish,
};
