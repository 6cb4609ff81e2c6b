/*
 * The common kernel of the hashes that are serial inside a file: a work-item hashes one slice of
 * one file's tiles. The including file defines SERIAL_KERNEL, the kernel's name; TRAILER_BYTES, the
 * least padding that the hash adds to a file; and absorb(), whose `left` is as for pad_block().
 */

INLINE void absorb_tile(uint state[8], struct text text, bool last, ulong size)
{
    uint end = text.length + (last ? TRAILER_BYTES : 0);
    uint16 block = block_load(text, 0);
    for (uint at = 0; at < end; at += BLOCK_BYTES) {
        /* Few work-items run, so nothing else would hide the wait for memory. */
        uint16 next = block_load(text, at + BLOCK_BYTES);
        absorb(state, block, last ? (int)text.length - (int)at : BLOCK_BYTES, size);
        block = next;
    }
}

kernel void SERIAL_KERNEL(KERNEL_ARGS, const struct job_params job)
{
    if (get_global_id(0) >= job.output_bytes / sizeof(struct serial_slice))
        return;
    global struct serial_slice *slice =
        (global struct serial_slice *)(scratch + job.output) + get_global_id(0);
    ulong size = upsample(slice->size_high, slice->size_low);
    uint state[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        state[i] = slice->state[i];

    uint end = min(slice->end_tile, job.tile_count);
    for (uint index = slice->first_tile; index < end; index++) {
        struct tile tile = JOB_TILES(job)[index];
        absorb_tile(state, TILE_TEXT(tile), tile.flags & TILE_LAST, size);
    }
#pragma unroll
    for (int i = 0; i < 8; i++)
        slice->state[i] = state[i];
}
