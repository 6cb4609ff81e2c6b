/* Finding equal chunks: a whole XXH3 of each tile, and a comparison of pairs of tiles. */
#include "dedup/dedup_abi.h"
#include "hash/hash_abi.h"

#include "hash/xxh3_core.h"

#define STRIPES (XXH3_BLOCK_BYTES / XXH3_STRIPE_BYTES)
#define LANES (2 * XXH3_PAIRS)

/* Where each step's key starts in the secret. */
#define SCRAMBLE_KEY (XXH3_SECRET_BYTES - XXH3_STRIPE_BYTES)
#define LAST_STRIPE_KEY (SCRAMBLE_KEY - 7)
#define MERGE_KEY 11

#define PRIME32_1 0x9e3779b1UL
#define PRIME64_1 0x9e3779b185ebca87UL
#define AVALANCHE_PRIME 0x165667919e3779f9UL

constant ulong first_lanes[LANES] = {
    0xc2b2ae3dUL,         PRIME64_1,    0xc2b2ae3d27d4eb4fUL, 0x165667b19e3779f9UL,
    0x85ebca77c2b2ae63UL, 0x85ebca77UL, 0x27d4eb2f165667c5UL, PRIME32_1};

/* Loads eight bytes of the secret from `at`, which must not be a multiple of 8. */
INLINE ulong odd_key(global const ulong *secret, uint at)
{
    return secret[at / 8] >> at % 8 * 8 | secret[at / 8 + 1] << (64 - at % 8 * 8);
}

/*
 * Sums one pair of accumulators over a block. The last stripe of the `last` block has a key of its
 * own.
 */
INLINE ulong2 sum_block(struct text text, global const ulong *secret, uint block, bool last,
                        uint pair, ulong2 *seen)
{
    uint start = block * XXH3_BLOCK_BYTES, key = LAST_STRIPE_KEY + pair * 16;
    ulong2 sum = sum_stripes(text, secret, start, last ? STRIPES - 1 : STRIPES, pair, seen);
    if (!last)
        return sum;
    ulong2 data = load_pair(text, start, STRIPES - 1, pair);
    *seen |= data;
    return sum + mix_pair(data, (ulong2)(odd_key(secret, key), odd_key(secret, key + 8)));
}

INLINE ulong chain_lane(local const ulong *sums, global const ulong *secret, uint blocks, uint lane)
{
    ulong value = first_lanes[lane] + sums[lane], key = secret[SCRAMBLE_KEY / 8 + lane];
    for (uint block = 1; block < blocks; block++)
        value = (value ^ value >> 47 ^ key) * PRIME32_1 + sums[block * LANES + lane];
    return value;
}

INLINE ulong fold_product(ulong a, ulong b)
{
    return a * b ^ mul_hi(a, b);
}

INLINE ulong merge_lanes(local const ulong *lanes, global const ulong *secret, uint blocks)
{
    ulong hash = blocks * XXH3_BLOCK_BYTES * PRIME64_1;
    for (uint lane = 0; lane < LANES; lane += 2)
        hash += fold_product(lanes[lane] ^ odd_key(secret, MERGE_KEY + lane * 8),
                             lanes[lane + 1] ^ odd_key(secret, MERGE_KEY + lane * 8 + 8));
    hash = (hash ^ hash >> 37) * AVALANCHE_PRIME;
    return hash ^ hash >> 32;
}

kernel void fingerprint_tiles(KERNEL_ARGS, const struct job_params job)
{
    local ulong sums[CHUNK_BYTES / XXH3_BLOCK_BYTES * LANES];
    local uint nonzero;

    uint item = get_local_id(0), index = get_group_id(0), block = item / XXH3_PAIRS;
    struct tile tile = JOB_TILES(job)[index];
    global const ulong *secret = (global const ulong *)(scratch + job.input);
    uint blocks = (clamp(tile.length, 1U, CHUNK_BYTES) + XXH3_BLOCK_BYTES - 1) / XXH3_BLOCK_BYTES;

    ulong2 seen = (ulong2)(0);
    if (block < blocks) {
        ulong2 sum = sum_block(TILE_TEXT(tile), secret, block, block == blocks - 1,
                               item % XXH3_PAIRS, &seen);
        sums[2 * item] = sum.x;
        sums[2 * item + 1] = sum.y;
    }
    if (item == 0)
        nonzero = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (seen.x | seen.y)
        atomic_or(&nonzero, 1);
    if (item < LANES)
        sums[item] = chain_lane(sums, secret, blocks, item);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item == 0 && index < job.output_bytes / sizeof(struct fingerprint)) {
        ulong hash = merge_lanes(sums, secret, blocks);
        struct fingerprint result = {(uint)hash, (uint)(hash >> 32), nonzero};
        ((global struct fingerprint *)(scratch + job.output))[index] = result;
    }
}

/* Word i of `output` is 1 if tiles 2i and 2i + 1 have the same bytes, and else 0. */
kernel void compare_tiles(KERNEL_ARGS, const struct job_params job)
{
    local uint differ;

    uint item = get_local_id(0), index = get_group_id(0);
    struct tile first = JOB_TILES(job)[2 * index], second = JOB_TILES(job)[2 * index + 1];
    struct text a = TILE_TEXT(first), b = TILE_TEXT(second);
    if (item == 0)
        differ = a.length != b.length;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint4 bits = (uint4)(0);
    for (uint at = item * 16; at < max(a.stored, b.stored); at += FINGERPRINT_GROUP_SIZE * 16)
        bits |= text_load(a, at) ^ text_load(b, at);
    if (bits.x | bits.y | bits.z | bits.w)
        atomic_or(&differ, 1);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item == 0 && index < job.output_bytes / sizeof(uint))
        ((global uint *)(scratch + job.output))[index] = !differ;
}
