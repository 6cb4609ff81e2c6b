/*
 * XXH3's inner loop. The stripes of a 1 KiB block only add to the eight accumulators, so each block
 * reduces to eight sums on its own; the host chains them. A work-group takes a tile, and four
 * work-items share a block, with two accumulators each.
 */

INLINE ulong mix_lane(ulong keyed)
{
    return (ulong)(uint)keyed * (uint)(keyed >> 32);
}

kernel void xxh3_blocks(KERNEL_ARGS, const struct hash_params params)
{
    struct job_params job = params.job;
    struct tile tile = JOB_TILES(job)[get_group_id(0)];
    struct text text = TILE_TEXT(tile);
    global const ulong *secret = (global const ulong *)(scratch + job.input);
    global ulong2 *sums = (global ulong2 *)(scratch + job.output);

    /* The stripe that holds a file's last byte is left to the host. */
    uint usable = tile.length - (tile.flags & TILE_LAST ? 1 : 0);
    uint blocks = (tile.length + XXH3_BLOCK_BYTES - 1) / XXH3_BLOCK_BYTES;

    for (uint item = get_local_id(0); item < blocks * 4; item += get_local_size(0)) {
        uint start = item / 4 * XXH3_BLOCK_BYTES, pair = item % 4;
        uint stripes = min(usable - start, XXH3_BLOCK_BYTES) / XXH3_STRIPE_BYTES;
        ulong2 sum = (ulong2)(0);
        for (uint stripe = 0; stripe < stripes; stripe++) {
            ulong2 data =
                as_ulong2(text_load(text, start + stripe * XXH3_STRIPE_BYTES + pair * 16));
            sum.x += data.y + mix_lane(data.x ^ secret[stripe + pair * 2]);
            sum.y += data.x + mix_lane(data.y ^ secret[stripe + pair * 2 + 1]);
        }
        uint index = tile.note * 4 + item;
        if (index < job.output_bytes / 16)
            sums[index] = sum;
    }
}
