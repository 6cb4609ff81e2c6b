/* The parts of RFC 8878 that compression and decompression share. Nothing here has a barrier. */

#define FRAME_MAGIC 0xfd2fb528U
#define FRAME_SINGLE_SEGMENT 0x20U
#define FRAME_HAS_CHECKSUM 0x04U
#define CHECKSUM_BYTES 4U
#define BLOCK_HEADER_BYTES 3U
#define REPEAT_CODES 3U /* an offset is stored as that much more */

/* The types of blocks, and of their literals. */
enum {
    TYPE_RAW,
    TYPE_RLE,
    TYPE_COMPRESSED,
    TYPE_TREELESS
};

/* The fields of a sequence, in the order of their tables. */
enum {
    LITERAL_LENGTH,
    OFFSET,
    MATCH_LENGTH,
    FIELDS
};

/* How a field's table is given. */
enum {
    MODE_PREDEFINED,
    MODE_RLE,
    MODE_FSE,
    MODE_REPEAT
};

#define HUFFMAN_WIDEST 11U
#define HUFFMAN_STREAMS 4U
#define JUMP_TABLE_BYTES 6U
#define WEIGHTS_LOG 6U
#define DIRECT_WEIGHTS 128U /* the most that can be given without FSE */

#define FSE_SYMBOLS 53U
#define FSE_LEAST_LOG 5U
#define FSE_CELLS 512U

INLINE uint high_bit(uint value)
{
    return 31 - clz(value);
}

/* `count` is under 32. */
INLINE uint bits_below(uint value, uint count)
{
    return value & ((1U << count) - 1);
}

/* Codes */

INLINE uint field_symbols(uint field)
{
    return field == LITERAL_LENGTH ? 36 : field == OFFSET ? 32 : FSE_SYMBOLS;
}

INLINE uint field_most_log(uint field)
{
    return field == OFFSET ? 8 : 9;
}

/* A length with one of the first codes is that code, plus 3 for a match. */
INLINE uint direct_codes(uint field)
{
    return field == LITERAL_LENGTH ? 16 : 32;
}

/* The lowest length of each later code, and then the end of the last one's range. */
constant uint literal_bases[] = {16,  18,  20,   22,   24,   28,   32,    40,    48,    64,    128,
                                 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072};
constant uint match_bases[] = {35,  37,  39,  41,   43,   47,   51,   59,    67,    83,    99,
                               131, 259, 515, 1027, 2051, 4099, 8195, 16387, 32771, 65539, 131075};

INLINE uint code_base(uint field, uint code)
{
    if (field == OFFSET)
        return 1U << code;
    if (code < direct_codes(field))
        return field == LITERAL_LENGTH ? code : code + 3;
    code -= direct_codes(field);
    return field == LITERAL_LENGTH ? literal_bases[code] : match_bases[code];
}

INLINE uint code_extra_bits(uint field, uint code)
{
    return field == OFFSET ? code : high_bit(code_base(field, code + 1) - code_base(field, code));
}

/* FSE */

/* The share of each symbol in a table of 1 << log cells; -1 stands for less than one cell. */
struct distribution {
    short shares[FSE_SYMBOLS + 1];
    uint log;
};

INLINE void distribution_clear(local struct distribution *distribution, uint log)
{
    for (uint symbol = 0; symbol < FSE_SYMBOLS; symbol++)
        distribution->shares[symbol] = 0;
    distribution->log = log;
}

/* Gives each cell its symbol. The shares must fill the table exactly. */
INLINE void fse_spread(local uchar *symbols, local const struct distribution *distribution)
{
    uint size = 1U << distribution->log, end = size, cell = 0;
    for (uint symbol = 0; symbol < FSE_SYMBOLS; symbol++)
        if (distribution->shares[symbol] < 0)
            symbols[--end] = symbol;
    for (uint symbol = 0; symbol < FSE_SYMBOLS; symbol++) {
        for (int left = distribution->shares[symbol]; left > 0; left--) {
            symbols[cell] = symbol;
            do
                cell = (cell + size / 2 + size / 8 + 3) & (size - 1);
            while (cell >= end);
        }
    }
}

/* Huffman */

/* Where a symbol's run starts in a decoding table. Its code is the leading bits of that place. */
INLINE uint huffman_place(local const uchar *weights, uint symbol)
{
    uint own = weights[symbol], place = 0;
#pragma unroll 4
    for (uint other = 0; other < 256; other++)
        place += weights[other] < own + (other < symbol) ? (1U << weights[other]) / 2 : 0;
    return place;
}

/* How many of the literals each stream but the last has. */
INLINE uint stream_literals(uint count)
{
    return (count + HUFFMAN_STREAMS - 1) / HUFFMAN_STREAMS;
}
