/* Blocks of 64 bytes, for the hashes in which a work-item reads a range of its own. */

#define BLOCK_BYTES 64

/* `at` is a multiple of 64. The usual case has no branch between its loads, so they overlap. */
INLINE uint16 block_load(struct text text, uint at)
{
    if (at + BLOCK_BYTES <= text.stored) {
        global const uint4 *from = (global const uint4 *)(text.data + at);
        return (uint16)(from[0], from[1], from[2], from[3]);
    }
    return (uint16)(text_load(text, at), text_load(text, at + 16), text_load(text, at + 32),
                    text_load(text, at + 48));
}

INLINE void block_words(uint words[16], uint16 block)
{
    words[0] = block.s0, words[1] = block.s1, words[2] = block.s2, words[3] = block.s3;
    words[4] = block.s4, words[5] = block.s5, words[6] = block.s6, words[7] = block.s7;
    words[8] = block.s8, words[9] = block.s9, words[10] = block.sa, words[11] = block.sb;
    words[12] = block.sc, words[13] = block.sd, words[14] = block.se, words[15] = block.sf;
}

INLINE uint swap_bytes(uint word)
{
    return rotate(word & 0x00ff00ffU, 24U) | rotate(word & 0xff00ff00U, 8U);
}

#define PADDING_BYTES 9 /* the least that pad_block() adds to a file */

/*
 * Turns a block into the words that MD5 and the SHAs take, adding the 0x80 byte and the bit count
 * that end a message. `left` counts the file's bytes from the block's start on; it is negative in a
 * block of only padding.
 */
INLINE void pad_block(uint words[16], uint16 block, int left, ulong size, bool big_endian)
{
    block_words(words, block);
    if (left >= 0 && left < BLOCK_BYTES) {
#pragma unroll
        for (int i = 0; i < 16; i++)
            words[i] |= i == left / 4 ? 0x80U << left % 4 * 8 : 0;
    }
#pragma unroll
    for (int i = 0; i < 16; i++)
        words[i] = big_endian ? swap_bytes(words[i]) : words[i];
    if (left <= BLOCK_BYTES - PADDING_BYTES) {
        uint low = (uint)(size << 3), high = (uint)(size >> 29);
        words[14] = big_endian ? high : low;
        words[15] = big_endian ? low : high;
    }
}
