/* The Deflate format, of RFC 1951. Lengths of matches and literals share the first alphabet. */

#define DEFLATE_STORED 0U
#define DEFLATE_FIXED 1U
#define DEFLATE_DYNAMIC 2U
#define DEFLATE_TYPE_BITS 3U /* the lowest marks a final block */

#define DEFLATE_SHORTEST 3U
#define DEFLATE_LONGEST 258U
#define DEFLATE_FARTHEST 32768U
#define DEFLATE_CODE_BITS 15U

#define DEFLATE_END 256U
#define DEFLATE_FIRST_LENGTH 257U
#define DEFLATE_LENGTHS 29U
#define DEFLATE_DISTANCES 30U

/* Arrays hold both alphabets, each with the two symbols that only the fixed code has. */
#define DEFLATE_FIRST_DISTANCE 288U
#define DEFLATE_SYMBOLS 320U
#define DEFLATE_DISTANCE_SYMBOLS (DEFLATE_SYMBOLS - DEFLATE_FIRST_DISTANCE)

/* A dynamic block's header lists the widths of the codes, in a code of its own. */
#define HEADER_SYMBOLS 19U
#define HEADER_FEWEST 4U
#define HEADER_CODE_BITS 7U
#define HEADER_REPEAT 16U
#define HEADER_ZEROS 17U
#define HEADER_MANY_ZEROS 18U

constant uchar header_order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                               11, 4,  12, 3, 13, 2, 14, 1, 15};

INLINE uint header_extra_bits(uint symbol)
{
    return symbol < HEADER_REPEAT ? 0 : symbol == HEADER_MANY_ZEROS ? 7 : symbol - 14;
}

INLINE uint header_shortest_run(uint symbol)
{
    return symbol < HEADER_REPEAT ? 1 : symbol == HEADER_MANY_ZEROS ? 11 : 3;
}

INLINE uint fixed_width(uint symbol)
{
    if (symbol >= DEFLATE_FIRST_DISTANCE)
        return 5;
    return symbol < 144 ? 8 : symbol < DEFLATE_END ? 9 : symbol < 280 ? 7 : 8;
}

/*
 * The functions below number symbols from the first length symbol, or from the first distance
 * symbol.
 */

INLINE uint length_extra_bits(uint symbol)
{
    return symbol == DEFLATE_LENGTHS - 1 ? 0 : max(symbol / 4, 1U) - 1;
}

INLINE uint length_base(uint symbol)
{
    if (symbol == DEFLATE_LENGTHS - 1)
        return DEFLATE_LONGEST;
    uint extra = length_extra_bits(symbol);
    return ((symbol - 4 * extra) << extra) + DEFLATE_SHORTEST;
}

INLINE uint length_symbol(uint length)
{
    uint rest = length - DEFLATE_SHORTEST, extra = 29 - clz(rest | 4);
    return length == DEFLATE_LONGEST ? DEFLATE_LENGTHS - 1 : 4 * extra + (rest >> extra);
}

INLINE uint distance_extra_bits(uint symbol)
{
    return max(symbol / 2, 1U) - 1;
}

INLINE uint distance_base(uint symbol)
{
    uint extra = distance_extra_bits(symbol);
    return ((symbol - 2 * extra) << extra) + 1;
}

INLINE uint distance_symbol(uint distance)
{
    uint rest = distance - 1, extra = 30 - clz(rest | 2);
    return 2 * extra + (rest >> extra);
}

INLINE uint low_bits(uint bits, uint count)
{
    return bits & ((1U << count) - 1);
}

/*
 * Reverses the lowest DEFLATE_CODE_BITS bits. Deflate stores Huffman codes from their highest bit,
 * and everything else from its lowest.
 */
INLINE uint mirror_code(uint bits)
{
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
    return ((bits & 0xff) << 8 | bits >> 8) >> 1;
}

/* Divides a loop among `count` items, of which this one is number `index`. */
struct work_split {
    uint index, count;
};

#define WHOLE_GROUP ((struct work_split){get_local_id(0), DEFLATE_GROUP_SIZE})
#define ALONE ((struct work_split){0, 1})

/* A code's place in the canonical Huffman order, which is by width and then by symbol. */
struct code_place {
    uint rank;
    uint code; /* padded with zeros to DEFLATE_CODE_BITS */
};

/* Returns the rank and the code that `symbol` would have if its code had this width. */
INLINE struct code_place place_code(local const uchar *widths, uint count, uint width, uint symbol)
{
    struct code_place place = {0, 0};
    if (!width)
        return place;
#pragma unroll 4
    for (uint other = 0; other < count; other++) {
        uint its = widths[other];
        bool before = its && its < width + (other < symbol);
        place.rank += before;
        place.code += before ? 1U << DEFLATE_CODE_BITS >> its : 0;
    }
    return place;
}
