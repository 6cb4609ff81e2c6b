/* Bytes that lie in two pieces, at any alignment. */

struct pieces {
    global const uchar *head, *tail;
    uint head_bytes, bytes;
};

/* Makes a struct pieces from a decompress_task or a split_range. */
#define PIECES(from)                                                                               \
    ((struct pieces){SLAB((from).slabs) + (from).head, SLAB((from).slabs >> 8) + (from).tail,      \
                     (from).head_bytes, (from).head_bytes + (from).tail_bytes})

INLINE global const uchar *pieces_place(struct pieces pieces, uint at)
{
    global const uchar *in_head = pieces.head + at, *in_tail = pieces.tail + at - pieces.head_bytes;
    return at < pieces.head_bytes ? in_head : in_tail;
}

/* Loads four bytes, with zeros past the end. No branch lies between the loads, so they overlap. */
INLINE uint pieces_word(struct pieces pieces, uint at)
{
    if (at >= pieces.bytes)
        return 0;
    uint word = 0;
#pragma unroll
    for (uint i = 0; i < 4; i++)
        word |= (uint)*pieces_place(pieces, min(at + i, pieces.bytes - 1)) << 8 * i;
    return keep_bytes(word, min(pieces.bytes - at, 4U));
}
