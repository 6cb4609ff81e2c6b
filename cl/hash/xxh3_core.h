/*
 * XXH3's inner loop. The stripes of a 1 KiB block only add to the eight accumulators, so each block
 * reduces to eight sums on its own. Four work-items share a block, with a pair of sums each.
 */

#define XXH3_PAIRS 4U

INLINE ulong mix_lane(ulong keyed)
{
    return (ulong)(uint)keyed * (uint)(keyed >> 32);
}

INLINE ulong2 mix_pair(ulong2 data, ulong2 key)
{
    return data.yx + (ulong2)(mix_lane(data.x ^ key.x), mix_lane(data.y ^ key.y));
}

INLINE ulong2 load_pair(struct text text, uint start, uint stripe, uint pair)
{
    return as_ulong2(text_load(text, start + stripe * XXH3_STRIPE_BYTES + pair * 16));
}

/*
 * Sums one pair of accumulators over the first `stripes` stripes of the block at `start`. The data
 * is also ORed into `*seen`.
 */
INLINE ulong2 sum_stripes(struct text text, global const ulong *secret, uint start, uint stripes,
                          uint pair, ulong2 *seen)
{
    ulong2 sum = (ulong2)(0);
    for (uint stripe = 0; stripe < stripes; stripe++) {
        ulong2 data = load_pair(text, start, stripe, pair);
        sum += mix_pair(data, (ulong2)(secret[stripe + pair * 2], secret[stripe + pair * 2 + 1]));
        *seen |= data;
    }
    return sum;
}
