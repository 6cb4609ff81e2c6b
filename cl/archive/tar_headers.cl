/*
 * Copies out of a tar stream the blocks that look like headers, so that the host can parse many
 * members with one transfer and no bodies. A work-item takes a block. It is only a guess: the host
 * follows the real chain of headers, and fetches whatever is missing here.
 */
#include "archive/archive_abi.h"

#define VECTORS (TAR_SCAN_BLOCK / 16)
#define SIZE_FIELD 124
#define KIND_FIELD 156
#define MAGIC_FIELD 257

/* Returns how many blocks of pax records or of a GNU long name follow a header. */
INLINE uint extension_blocks(global const uchar *header)
{
    uchar kind = header[KIND_FIELD];
    uint size = 0;
    if (kind != 'x' && kind != 'g' && kind != 'L' && kind != 'K')
        return 0;
    for (uint i = 0; i < 11; i++)
        size = min(size * 8 + (header[SIZE_FIELD + i] & 7), TAR_SCAN_EXTENSION * TAR_SCAN_BLOCK);
    return (size + TAR_SCAN_BLOCK - 1) / TAR_SCAN_BLOCK;
}

kernel void tar_headers(KERNEL_ARGS, const struct tar_scan_params params)
{
    uint block = get_global_id(0);
    if (block >= params.block_count)
        return;
    global const uchar *header = scratch + params.blocks + block * TAR_SCAN_BLOCK;
    global const uchar *magic = header + MAGIC_FIELD;
    if (magic[0] != 'u' || magic[1] != 's' || magic[2] != 't' || magic[3] != 'a' || magic[4] != 'r')
        return;

    global struct tar_scan *scan = (global struct tar_scan *)(scratch + params.scan);
    uint count = min(1 + extension_blocks(header), params.block_count - block);
    uint first = atomic_add(&scan->count, count);
    for (uint i = 0; i < count && first + i < TAR_SCAN_SLOTS; i++) {
        global uint4 *to = (global uint4 *)(scan + 1) + (first + i) * VECTORS;
        scan->blocks[first + i] = block + i;
        for (uint v = 0; v < VECTORS; v++)
            to[v] = ((global const uint4 *)header)[i * VECTORS + v];
    }
}
