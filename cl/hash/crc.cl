/*
 * Any reflected CRC of 32 bits. A work-group reduces a tile, padded with zeros to whole rows, to
 * its remainder. Each work-item takes 16 bytes of every row, so that neighbouring items read
 * neighbouring memory. A CRC is linear, so the items' remainders add up. The tables are indexed by
 * 4 bits, so that each entry of a table has its own bank of local memory.
 */
#include "hash/hash_abi.h"

#include "hash/crc_core.h"

/* Returns the remainder that 16 bytes contribute at the same column of the next row. */
INLINE uint cross_row(local const uint *nibbles, uint4 bytes)
{
    uint words[4] = {bytes.x, bytes.y, bytes.z, bytes.w}, remainder = 0;
#pragma unroll
    for (int i = 0; i < CRC_NIBBLES; i++)
        remainder ^= nibbles[i * 16 + (words[i / 8] >> i % 8 * 4 & 15)];
    return remainder;
}

kernel void crc_tiles(KERNEL_ARGS, const struct hash_params params)
{
    local uint nibbles[CRC_NIBBLES * 16], total;
    global const struct crc_tables *tables =
        (global const struct crc_tables *)(scratch + params.job.input);
    uint group = get_group_id(0), item = get_local_id(0) % CRC_COLUMNS;
    struct tile tile = JOB_TILES(params.job)[group];
    struct text text = TILE_TEXT(tile);
    for (uint i = item; i < CRC_NIBBLES * 16; i += CRC_COLUMNS)
        nibbles[i] = tables->nibbles[i];
    if (item == 0)
        total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint remainder = 0;
    uint4 bytes = text_load(text, item * 16);
    for (uint row = 0; text.stored && row < text.length; row += CRC_ROW_BYTES) {
        uint4 next = text_load(text, row + CRC_ROW_BYTES + item * 16);
        bytes.x ^= remainder;
        remainder = cross_row(nibbles, bytes);
        bytes = next;
    }
    if (remainder)
        atomic_xor(&total, crc_multiply(remainder, tables->to_row_start[item], tables->polynomial));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0 && group < params.job.output_bytes / 4)
        ((global uint *)(scratch + params.job.output))[group] = total;
}
