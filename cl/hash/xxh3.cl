/* The sums of XXH3's blocks, which the host chains. A work-group takes a tile. */
#include "hash/hash_abi.h"

#include "hash/xxh3_core.h"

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

    for (uint item = get_local_id(0); item < blocks * XXH3_PAIRS; item += get_local_size(0)) {
        uint start = item / XXH3_PAIRS * XXH3_BLOCK_BYTES, pair = item % XXH3_PAIRS;
        uint stripes = min(usable - start, XXH3_BLOCK_BYTES) / XXH3_STRIPE_BYTES;
        ulong2 seen = (ulong2)(0);
        ulong2 sum = sum_stripes(text, secret, start, stripes, pair, &seen);
        uint index = tile.note * XXH3_PAIRS + item;
        if (index < job.output_bytes / 16)
            sums[index] = sum;
    }
}
