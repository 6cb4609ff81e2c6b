/* Reads Deflate's headers and tokens from words in local memory. Nothing here has a barrier. */

#define LITERAL_TABLE_BITS 11U
#define DISTANCE_TABLE_BITS 9U

/*
 * The longest possible header. A run's symbol and extra bits take less than the widths that it
 * stands for.
 */
#define HEADER_MOST_BITS (17 + 3 * HEADER_SYMBOLS + HEADER_CODE_BITS * (DEFLATE_SYMBOLS + 2))

#define BLOCK_DAMAGED 3U /* the block type that stands for invalid input */

/* A decoded symbol is its number << 4 | the width of its code. */
#define NO_SYMBOL (DEFLATE_SYMBOLS << 4)

struct codebook {
    /* For each width: how many codes have that width or less, and the first code after them. */
    uint ranks[DEFLATE_CODE_BITS + 1], limits[DEFLATE_CODE_BITS + 1];
    ushort sorted[DEFLATE_FIRST_DISTANCE];
};

struct block_codes {
    uchar widths[DEFLATE_SYMBOLS];
    struct codebook literals, distances;
    /* The decoded symbol for each value of the next bits, or NO_SYMBOL if its code is longer. */
    ushort literal_table[1 << LITERAL_TABLE_BITS], distance_table[1 << DISTANCE_TABLE_BITS];
};

struct block_header {
    uint type;
    uint end;    /* the position of the bit after the header */
    uint stored; /* the length of a stored block, in bytes */
};

/* A token's value is a distance, or TOKEN_LITERAL | a byte. */
#define TOKEN_LITERAL 0xff00U

struct token {
    uint length; /* 0 if there is none; then `value` is DEFLATE_END at the block's end */
    uint value;
    uint next;
};

INLINE uint peek_bits(local const uint *words, uint at)
{
    return upsample(words[at / 32 + 1], words[at / 32]) >> at % 32;
}

INLINE uint take_bits(local const uint *words, uint *at, uint count)
{
    *at += count;
    return low_bits(peek_bits(words, *at - count), count);
}

INLINE void codebook_fill(local struct codebook *codebook, local const uchar *widths, uint count,
                          struct work_split split)
{
    for (uint i = split.index; i <= count + DEFLATE_CODE_BITS; i += split.count) {
        uint width = i < count ? widths[i] : i - count;
        struct code_place place = place_code(widths, count, width, i);
        if (i >= count) {
            codebook->ranks[width] = place.rank;
            codebook->limits[width] = place.code;
        } else if (width) {
            codebook->sorted[place.rank] = i;
        }
    }
}

INLINE bool codebook_is_complete(local const struct codebook *codebook)
{
    return codebook->limits[DEFLATE_CODE_BITS] == 1U << DEFLATE_CODE_BITS;
}

/* Besides a complete code, the format allows no code at all, and a single code of one bit. */
INLINE bool codebook_is_valid(local const struct codebook *codebook)
{
    uint codes = codebook->ranks[DEFLATE_CODE_BITS];
    return codebook_is_complete(codebook) || (codes <= 1 && codes == codebook->ranks[1]);
}

/*
 * Decodes a symbol by trying the widths from `width` to `widest`. The caller knows that no narrower
 * code matches.
 */
INLINE uint codebook_decode(local const struct codebook *codebook, uint bits, uint width,
                            uint widest)
{
    uint code = mirror_code(bits);
#pragma unroll 1
    for (; width <= widest; width++) {
        if (code < codebook->limits[width]) {
            uint within = (code - codebook->limits[width - 1]) >> (DEFLATE_CODE_BITS - width);
            return codebook->sorted[codebook->ranks[width - 1] + within] << 4 | width;
        }
    }
    return NO_SYMBOL;
}

INLINE void table_fill(local ushort *table, uint table_bits, local const struct codebook *codebook)
{
#pragma unroll 1
    for (uint bits = get_local_id(0); bits < 1U << table_bits; bits += DEFLATE_GROUP_SIZE)
        table[bits] = codebook_decode(codebook, bits, 1, table_bits);
}

INLINE uint table_decode(local const ushort *table, uint table_bits,
                         local const struct codebook *codebook, uint bits)
{
    uint found = table[low_bits(bits, table_bits)];
    return found != NO_SYMBOL ? found
                              : codebook_decode(codebook, bits, table_bits + 1, DEFLATE_CODE_BITS);
}

/*
 * Reads the code in which the header's widths are written into codes->literals, and clears
 * codes->widths. Returns whether that code is complete.
 */
INLINE bool read_header_code(local struct block_codes *codes, local const uint *words, uint *at)
{
    uint listed = take_bits(words, at, 4) + HEADER_FEWEST;
#pragma unroll 1
    for (uint i = 0; i < HEADER_SYMBOLS; i++)
        codes->widths[header_order[i]] = i < listed ? take_bits(words, at, 3) : 0;
    codebook_fill(&codes->literals, codes->widths, HEADER_SYMBOLS, ALONE);
    for (uint symbol = 0; symbol < DEFLATE_SYMBOLS; symbol++)
        codes->widths[symbol] = 0;
    return codebook_is_complete(&codes->literals);
}

INLINE bool read_widths(local struct block_codes *codes, local const uint *words, uint *at)
{
    uint literals = take_bits(words, at, 5) + DEFLATE_FIRST_LENGTH;
    uint distances = take_bits(words, at, 5) + 1, count = literals + distances;
    if (literals > DEFLATE_FIRST_LENGTH + DEFLATE_LENGTHS || distances > DEFLATE_DISTANCES ||
        !read_header_code(codes, words, at))
        return false;
    for (uint i = 0, width = 0; i < count;) {
        uint found = codebook_decode(&codes->literals, peek_bits(words, *at), 1, HEADER_CODE_BITS);
        uint symbol = found >> 4;
        *at += found & 15;
        uint end =
            i + header_shortest_run(symbol) + take_bits(words, at, header_extra_bits(symbol));
        if (end > count || (symbol == HEADER_REPEAT && i == 0))
            return false;
        if (symbol != HEADER_REPEAT)
            width = symbol < HEADER_REPEAT ? symbol : 0;
#pragma unroll 1
        for (; width && i < end; i++)
            codes->widths[i < literals ? i : i - literals + DEFLATE_FIRST_DISTANCE] = width;
        i = end;
    }
    return true;
}

/*
 * Run by one item. Sets the widths, if the block has codes. A final block counts as damaged, since
 * a piece has none.
 */
INLINE struct block_header read_header(local struct block_codes *codes, local const uint *words,
                                       uint at)
{
    uint bits = take_bits(words, &at, DEFLATE_TYPE_BITS), type = bits >> 1, stored = 0;
    bool valid = !(bits & 1);
    if (type == DEFLATE_STORED) {
        at += -at % 8;
        stored = take_bits(words, &at, 16);
        valid &= (take_bits(words, &at, 16) ^ stored) == 0xffff;
    } else if (type == DEFLATE_FIXED) {
#pragma unroll 1
        for (uint symbol = 0; symbol < DEFLATE_SYMBOLS; symbol++)
            codes->widths[symbol] = fixed_width(symbol);
    } else {
        valid &= read_widths(codes, words, &at);
    }
    return (struct block_header){valid ? type : BLOCK_DAMAGED, at, stored};
}

/* Looks at no more than 96 bits from `at`. */
INLINE struct token read_token(local const struct block_codes *codes, local const uint *words,
                               uint at)
{
    uint bits = peek_bits(words, at);
    uint found = table_decode(codes->literal_table, LITERAL_TABLE_BITS, &codes->literals, bits);
    uint symbol = found >> 4, width = found & 15;
    if (symbol < DEFLATE_END)
        return (struct token){1, TOKEN_LITERAL | symbol, at + width};
    if (symbol - DEFLATE_FIRST_LENGTH >= DEFLATE_LENGTHS)
        return (struct token){0, symbol, at + width};
    symbol -= DEFLATE_FIRST_LENGTH;
    uint extra = length_extra_bits(symbol);
    uint length = length_base(symbol) + low_bits(bits >> width, extra);
    at += width + extra;

    bits = peek_bits(words, at);
    found = table_decode(codes->distance_table, DISTANCE_TABLE_BITS, &codes->distances, bits);
    symbol = found >> 4, width = found & 15;
    if (symbol >= DEFLATE_DISTANCES)
        return (struct token){0, 0, at};
    extra = distance_extra_bits(symbol);
    return (struct token){length, distance_base(symbol) + low_bits(bits >> width, extra),
                          at + width + extra};
}
