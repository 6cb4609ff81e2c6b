/*
 * BLAKE3: a work-group reduces a tile to the chaining value of its subtree, or to the digest if the
 * tile is a whole file. A work-item takes a leaf, which BLAKE3 calls a chunk.
 */
#include "hash/hash_abi.h"

#include "common/block.cl"

typedef uint blake3_word;
#define BLAKE3_RIGHT(word, bits) rotate(word, 32U - (bits))
#include "hash/blake3_core.h"

INLINE void hash_leaf(uint chain[8], struct text text, uint start, ulong counter, uint end_flags)
{
    uint end = min(start + BLAKE3_LEAF_BYTES, text.length);
    for (uint at = start; at < end; at += BLOCK_BYTES) {
        uint m[16];
        block_words(m, block_load(text, at));
        uint flags =
            (at == start ? BLAKE3_CHUNK_START : 0) | (at + BLOCK_BYTES >= end ? end_flags : 0);
        uint block_params[4] = {(uint)counter, (uint)(counter >> 32),
                                min(end - at, (uint)BLOCK_BYTES), flags};
        blake3_compress(chain, m, block_params);
    }
}

/* `nodes` holds word 0 of every node, then word 1, and so on, to spread them over the banks. */
INLINE void hash_parent(uint chain[8], local const uint *nodes, uint first, bool alone, uint flags)
{
    const uint iv[8] = BLAKE3_IV;
    uint m[16], block_params[4] = {0, 0, BLOCK_BYTES, flags};
    UNROLL
    for (int i = 0; i < 8; i++) {
        m[i] = nodes[i * BLAKE3_LEAVES + first];
        m[i + 8] = nodes[i * BLAKE3_LEAVES + first + 1];
        chain[i] = alone ? m[i] : iv[i];
    }
    if (!alone)
        blake3_compress(chain, m, block_params);
}

kernel void blake3_tiles(KERNEL_ARGS, const struct hash_params params)
{
    local uint nodes[8 * BLAKE3_LEAVES];
    uint group = get_group_id(0), item = get_local_id(0) % BLAKE3_LEAVES;
    struct tile tile = JOB_TILES(params.job)[group];
    uint root = tile.flags & TILE_FIRST && tile.flags & TILE_LAST ? BLAKE3_ROOT : 0;
    uint count = (tile.length + BLAKE3_LEAF_BYTES - 1) / BLAKE3_LEAF_BYTES;

    /* Only the file that starts at tile 0 can have begun in an earlier launch. */
    ulong index = tile.note;
    if (tile.note == group)
        index += upsample(params.first_chunk_high, params.first_chunk_low);
    uint chain[8] = BLAKE3_IV;
    hash_leaf(chain, TILE_TEXT(tile), item * BLAKE3_LEAF_BYTES, index * BLAKE3_LEAVES + item,
              BLAKE3_CHUNK_END | (count == 1 ? root : 0));

    for (uint width = BLAKE3_LEAVES; width > 1; width /= 2) {
        UNROLL
        for (int i = 0; i < 8; i++)
            nodes[i * BLAKE3_LEAVES + item] = chain[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (2 * item < min(count, width))
            hash_parent(chain, nodes, 2 * item, 2 * item + 1 == count,
                        BLAKE3_PARENT | (count == 2 ? root : 0));
        count = (count + 1) / 2;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0 && group < params.job.output_bytes / 32) {
        UNROLL
        for (int i = 0; i < 8; i++)
            ((global uint *)(scratch + params.job.output))[group * 8 + i] = chain[i];
    }
}
