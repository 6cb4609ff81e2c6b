/* Lays spans of bytes end to end. A work-group copies one span, with aligned stores of 16 bytes. */
#include "archive/archive_abi.h"

/* Loads 16 bytes at any alignment, from the five aligned words that cover them. */
INLINE uint4 load_skewed(global const uchar *from)
{
    uint skew = (uintptr_t)from % 4, shift = 8 * skew;
    global const uint *words = (global const uint *)(from - skew);
    uint a = words[0], b = words[1], c = words[2], d = words[3], e = words[4];
    return (uint4)((uint)(upsample(b, a) >> shift), (uint)(upsample(c, b) >> shift),
                   (uint)(upsample(d, c) >> shift), (uint)(upsample(e, d) >> shift));
}

INLINE void copy_bytes(global uchar *to, struct text text, uint first, uint end)
{
    for (uint at = first + get_local_id(0); at < end; at += GATHER_GROUP_SIZE)
        to[at] = text_byte(text, at);
}

kernel void gather_spans(KERNEL_ARGS, const struct job_params params)
{
    struct tile span = JOB_TILES(params)[get_group_id(0)];
    struct text text = TILE_TEXT(span);
    uint place = min(span.note, params.output_bytes);
    uint length = min(span.length, params.output_bytes - place), stored = min(span.stored, length);
    global uchar *to = scratch + params.output + place;

    /*
     * Copy single bytes up to `copied`, vectors up to `edge`, and single bytes up to `zeros`. Then
     * store vectors of zeros up to `tail`, and single bytes for the rest.
     */
    uint copied = min(-(params.output + place) % 16, length);
    uint tail = length - (length - copied) % 16;
    uint edge = copied + (stored - min(stored, copied + 4)) / 16 * 16;
    uint zeros = min(edge + 32, tail), first = get_local_id(0) * 16;
    copy_bytes(to, text, 0, copied);
    for (uint at = copied + first; at < edge; at += GATHER_GROUP_SIZE * 16)
        *(global uint4 *)(to + at) = load_skewed(text.data + at);
    copy_bytes(to, text, edge, zeros);
    for (uint at = zeros + first; at < tail; at += GATHER_GROUP_SIZE * 16)
        *(global uint4 *)(to + at) = (uint4)(0);
    copy_bytes(to, text, tail, length);
}
