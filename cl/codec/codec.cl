/* Base64 and hex. They differ only in the bits that a digit holds, and in their digits. */

#define ROW_BYTES (CODEC_GROUP_SIZE * 16) /* a group loads or stores this much at once */

/* A mask of the first `count` bytes. `count` may be below 0 or above 16. */
INLINE uint4 first_bytes(int count)
{
    return (uint4)(keep_bytes(~0U, count), keep_bytes(~0U, count - 4), keep_bytes(~0U, count - 8),
                   keep_bytes(~0U, count - 12));
}

/* The first `count` bytes of `head`, and the rest of `tail`. */
INLINE uint4 splice(uint4 head, uint count, uint4 tail)
{
    return bitselect(tail, head, first_bytes((int)count));
}
