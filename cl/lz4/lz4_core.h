/*
 * The LZ4 block format. A sequence is a token, the rest of its count of literals, the literals, a
 * distance of two bytes, and the rest of its match's length. The last ends after its literals.
 */

#define LZ4_SHORTEST 4U    /* the shortest match; lengths are stored minus this */
#define LZ4_TOKEN_MORE 15U /* in either half of a token: more bytes follow, to be added */
#define LZ4_BYTE_MORE 255U /* in such a byte: another follows */
#define LZ4_FARTHEST 65535U
#define LZ4_LAST_LITERALS 5U /* a block ends with at least this many literals */
#define LZ4_LAST_MATCH 12U   /* no match starts closer to the block's end than this */
