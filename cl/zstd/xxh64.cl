/*
 * XXH64, the checksum of a zstd frame. Only four items can sum, one for each accumulator, so the
 * whole group loads and multiplies the words for them, one *stage* at a time.
 */

#define XXH64_PRIME1 0x9e3779b185ebca87UL
#define XXH64_PRIME2 0xc2b2ae3d27d4eb4fUL
#define XXH64_PRIME3 0x165667b19e3779f9UL
#define XXH64_PRIME4 0x85ebca77c2b2ae63UL
#define XXH64_PRIME5 0x27d4eb2f165667c5UL

#define XXH64_LANES 4U
#define XXH64_STRIPE (XXH64_LANES * 8)
#define XXH64_STAGE_WORDS (3 * ZSTD_GROUP_SIZE)

struct xxh64_space {
    ulong words[XXH64_STAGE_WORDS];
};

INLINE ulong xxh64_load(struct text text, uint at, uint bytes)
{
    ulong word = 0;
    UNROLL
    for (uint i = 0; i < bytes; i++)
        word |= (ulong)text_byte(text, at + i) << 8 * i;
    return word;
}

INLINE ulong xxh64_round(ulong sum, ulong product)
{
    return rotate(sum + product, 31UL) * XXH64_PRIME1;
}

INLINE ulong xxh64_finish(struct text text, local const ulong *lanes)
{
    uint at = text.length - text.length % XXH64_STRIPE;
    ulong sum = XXH64_PRIME5;
    if (at) {
        sum = rotate(lanes[0], 1UL) + rotate(lanes[1], 7UL) + rotate(lanes[2], 12UL) +
              rotate(lanes[3], 18UL);
        for (uint i = 0; i < XXH64_LANES; i++)
            sum = (sum ^ xxh64_round(0, lanes[i] * XXH64_PRIME2)) * XXH64_PRIME1 + XXH64_PRIME4;
    }
    sum += text.length;
    for (; at + 8 <= text.length; at += 8) {
        sum ^= xxh64_round(0, xxh64_load(text, at, 8) * XXH64_PRIME2);
        sum = rotate(sum, 27UL) * XXH64_PRIME1 + XXH64_PRIME4;
    }
    for (; at + 4 <= text.length; at += 4) {
        sum ^= xxh64_load(text, at, 4) * XXH64_PRIME1;
        sum = rotate(sum, 23UL) * XXH64_PRIME2 + XXH64_PRIME3;
    }
    for (; at < text.length; at++)
        sum = rotate(sum ^ text_byte(text, at) * XXH64_PRIME5, 11UL) * XXH64_PRIME1;
    sum = (sum ^ sum >> 33) * XXH64_PRIME2;
    sum = (sum ^ sum >> 29) * XXH64_PRIME3;
    return sum ^ sum >> 32;
}

/* All items call this together, and item 0 gets the result. The space is free afterwards. */
INLINE uint xxh64_group(local struct xxh64_space *space, struct text text)
{
    uint item = get_local_id(0), base = 0;
    ulong sum = PICK4(item, XXH64_PRIME1 + XXH64_PRIME2, XXH64_PRIME2, 0UL, -XXH64_PRIME1);
    do {
        for (uint i = item; i < XXH64_STAGE_WORDS; i += ZSTD_GROUP_SIZE)
            space->words[i] = xxh64_load(text, base + 8 * i, 8) * XXH64_PRIME2;
        barrier(CLK_LOCAL_MEM_FENCE);
        uint stripes = min(text.length - base, 8 * XXH64_STAGE_WORDS) / XXH64_STRIPE;
        if (item < XXH64_LANES) {
#pragma unroll 4
            for (uint i = 0; i < stripes; i++)
                sum = xxh64_round(sum, space->words[i * XXH64_LANES + item]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        base += 8 * XXH64_STAGE_WORDS;
    } while (base < text.length);
    space->words[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint result = item ? 0 : (uint)xxh64_finish(text, space->words);
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}
