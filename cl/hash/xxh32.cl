/*
 * XXH32 of many ranges. XXH32 has four accumulators, so only four items can sum a range. More items
 * than that load it into local memory for them, one *stage* of 1 KiB at a time.
 */
#include "hash/hash_abi.h"

#include "common/pieces.cl"

#define PRIME1 2654435761U
#define PRIME2 2246822519U
#define PRIME3 3266489917U
#define PRIME4 668265263U
#define PRIME5 374761393U

#define LANES 4U
#define STRIPE (LANES * 4)
#define LOADERS (XXH32_GROUP_SIZE / XXH32_GROUP_RANGES)
#define LOADS 16U /* loads that an item has in flight at once */
#define STAGE_WORDS (LOADERS * LOADS)
#define STAGE (STAGE_WORDS * 4)

/* Whether whole aligned words of one piece cover the stage. */
INLINE bool stage_is_inside(struct pieces range, uint base)
{
    bool in_head = base < range.head_bytes;
    return base >= (in_head ? 0 : range.head_bytes) + 4 &&
           base + STAGE + 4 <= (in_head ? range.head_bytes : range.bytes);
}

INLINE void load_stage(local uint *stage, struct pieces range, uint base, uint loader)
{
    if (!stage_is_inside(range, base)) {
#pragma unroll 1
        for (uint i = loader; i < STAGE_WORDS; i += LOADERS)
            stage[i] = pieces_word(range, base + 4 * i);
        return;
    }
    global const uchar *from = pieces_place(range, base);
    uint skew = (uintptr_t)from % 4, loaded[LOADS];
    global const uint *words = (global const uint *)(from - skew) + loader;
#pragma unroll
    for (uint i = 0; i < LOADS; i++)
        loaded[i] = upsample(words[i * LOADERS + 1], words[i * LOADERS]) >> 8 * skew;
#pragma unroll
    for (uint i = 0; i < LOADS; i++)
        stage[i * LOADERS + loader] = loaded[i];
}

INLINE uint sum_stage(local const uint *words, uint stripes, uint sum)
{
#pragma unroll 8
    for (uint i = 0; i < stripes; i++)
        sum = rotate(sum + words[i * LANES] * PRIME2, 13U) * PRIME1;
    return sum;
}

INLINE uint finish_sum(struct pieces range, local const uint *lanes)
{
    uint sum = PRIME5, at = range.bytes - range.bytes % STRIPE;
    if (at)
        sum = rotate(lanes[0], 1U) + rotate(lanes[1], 7U) + rotate(lanes[2], 12U) +
              rotate(lanes[3], 18U);
    sum += range.bytes;
    for (; at + 4 <= range.bytes; at += 4)
        sum = rotate(sum + pieces_word(range, at) * PRIME3, 17U) * PRIME4;
    for (; at < range.bytes; at++)
        sum = rotate(sum + *pieces_place(range, at) * PRIME5, 11U) * PRIME1;
    sum = (sum ^ sum >> 15) * PRIME2;
    sum = (sum ^ sum >> 13) * PRIME3;
    return sum ^ sum >> 16;
}

kernel void xxh32_ranges(KERNEL_ARGS, const struct xxh32_params params)
{
    local uint stages[XXH32_GROUP_RANGES][STAGE_WORDS + LOADERS]; /* padded into different banks */
    local uint lengths[XXH32_GROUP_RANGES];

    uint slot = get_local_id(0) / LOADERS, loader = get_local_id(0) % LOADERS;
    uint index = get_group_id(0) * XXH32_GROUP_RANGES + slot;
    struct split_range given = {0};
    if (index < params.range_count)
        given = ((global const struct split_range *)(scratch + params.ranges))[index];
    struct pieces range = PIECES(given);
    range.bytes = min(range.bytes, XXH32_LONGEST);
    range.head_bytes = min(range.head_bytes, range.bytes);
    if (loader == 0)
        lengths[slot] = range.bytes;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint longest = 0;
    for (uint i = 0; i < XXH32_GROUP_RANGES; i++)
        longest = max(longest, lengths[i]);

    uint sum = PICK4(loader, PRIME1 + PRIME2, PRIME2, 0U, -PRIME1), base = 0;
    do {
        load_stage(stages[slot], range, base, loader);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (loader < LANES && base < range.bytes)
            sum = sum_stage(stages[slot] + loader, min(range.bytes - base, STAGE) / STRIPE, sum);
        barrier(CLK_LOCAL_MEM_FENCE);
        base += STAGE;
    } while (base < longest);
    stages[slot][loader] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (loader == 0 && index < params.range_count)
        ((global uint *)(scratch + params.sums))[index] = finish_sum(range, stages[slot]);
}
