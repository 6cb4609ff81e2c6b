/*
 * Reads the headers and the tables of a zstd frame. The input is not trusted. Nothing here has a
 * barrier, and each function is run by one item.
 */

#define BLOCK_MOST_BYTES (128U << 10)
#define SKIPPABLE_MAGIC 0x184d2a50U /* with any low four bits */
#define INVALID 0xffffffffU         /* as a position: it lies past every end */

/* Reads a number of up to four bytes, with zeros past the end of the frame. */
INLINE uint read_number(struct text source, uint at, uint bytes)
{
    uint number = 0;
    for (uint i = 0; i < bytes; i++)
        number |= (uint)text_byte(source, at + i) << 8 * i;
    return number;
}

/* A bitstream that is read backwards. `bits` are left, and it is negative after too many were read.
 */
struct backward {
    global const uchar *data;
    int bits;
};

/* The range must lie within the frame. */
INLINE struct backward backward_begin(struct text source, uint start, uint end)
{
    uint last = start < end ? source.data[end - 1] : 0;
    return (struct backward){source.data + start,
                             last ? 8 * (end - start - 1) + high_bit(last) : -1};
}

/* The next 57 bits or more, from the top of the result down. Zeros follow the stream's end. */
INLINE ulong backward_peek(struct backward stream)
{
    int end = (max(stream.bits, 0) + 7) / 8;
    ulong bits = 0;
    UNROLL
    for (int i = 0; i < 8; i++)
        bits |= end + i >= 8 ? (ulong)stream.data[end + i - 8] << 8 * i : 0;
    return bits << (-stream.bits & 7);
}

INLINE uint backward_take(struct backward *stream, uint count)
{
    uint bits = (uint)(backward_peek(*stream) >> 32) >> 1 >> (31 - count);
    stream->bits -= count;
    return bits;
}

/* FSE tables */

/*
 * A cell of a decoding table. The counts have a byte each, so that those of a sequence's three
 * cells can be added at once.
 */
#define CELL(symbol, base, extra_bits, state_bits)                                                 \
    ((symbol) << 26 | (base) << 16 | (extra_bits) << 8 | (state_bits))
#define CELL_SYMBOL(cell) ((cell) >> 26)
#define CELL_BASE(cell) ((cell) >> 16 & (FSE_CELLS - 1))
#define CELL_EXTRA_BITS(cell) ((cell) >> 8 & 0xff)
#define CELL_STATE_BITS(cell) ((cell)&0xff)

struct fse_table {
    struct distribution distribution;
    uint cells[FSE_CELLS];
    uchar symbols[FSE_CELLS];
};

/* Returns where the description ends. */
INLINE uint read_distribution(local struct distribution *distribution, struct text source, uint at,
                              uint symbols, uint most_log)
{
    uint log = FSE_LEAST_LOG + (text_byte(source, at) & 15), bit = 8 * at + 4, symbol = 0;
    if (log > most_log)
        return INVALID;
    distribution_clear(distribution, log);
    uint left = 1U << log;
    while (left && symbol < symbols) {
        uint width = high_bit(left + 1), half_range = 1U << width;
        uint short_values = 2 * half_range - 2 - left;
        uint bits = read_number(source, bit / 8, 3) >> bit % 8, value = bits_below(bits, width);
        if (value >= short_values) {
            value = bits_below(bits, ++width);
            value -= value >= half_range ? short_values : 0;
        }
        bit += width;
        distribution->shares[symbol++] = (int)value - 1;
        left -= value ? value - 1 : 1;
        for (uint zeros = value == 1 ? 3 : 0; zeros == 3 && symbol < symbols; bit += 2) {
            zeros = read_number(source, bit / 8, 2) >> bit % 8 & 3;
            symbol += zeros;
        }
    }
    return left ? INVALID : (bit + 7) / 8;
}

/* It uses up the distribution. `field` is FIELDS for Huffman weights, which have no extra bits. */
INLINE void build_table(local struct fse_table *table, uint field)
{
    local short *next = table->distribution.shares;
    uint log = table->distribution.log;
    fse_spread(table->symbols, &table->distribution);
    for (uint cell = 0; cell < 1U << log; cell++) {
        uint symbol = table->symbols[cell], state = max((int)next[symbol], 1);
        uint bits = log - high_bit(state);
        next[symbol] = state + 1;
        table->cells[cell] = CELL(symbol, (state << bits) - (1U << log),
                                  field < FIELDS ? code_extra_bits(field, symbol) : 0, bits);
    }
}

/* The predefined distributions, with 1 added to each share. */
constant char predefined_shares[FIELDS][FSE_SYMBOLS + 1] = {
    "543333333333322233333333343222220000", "22222233322222222222222200000",
    "25433333322222222222222222222222222222222222220000000"};

/* Returns where the table's description ends. */
INLINE uint read_table(local struct distribution *distribution, struct text source, uint at,
                       uint field, uint mode)
{
    if (mode == MODE_FSE)
        return read_distribution(distribution, source, at, field_symbols(field),
                                 field_most_log(field));
    if (mode == MODE_RLE) {
        uint symbol = text_byte(source, at);
        if (symbol >= field_symbols(field))
            return INVALID;
        distribution_clear(distribution, 0);
        distribution->shares[symbol] = 1;
        return at + 1;
    }
    if (mode == MODE_PREDEFINED) {
        distribution_clear(distribution, field == OFFSET ? 5 : 6);
        for (uint symbol = 0; predefined_shares[field][symbol]; symbol++)
            distribution->shares[symbol] = predefined_shares[field][symbol] - '1';
    }
    return at;
}

/* Huffman trees */

/* What a block may leave to later ones. */
struct block_tables {
    struct fse_table fields[FIELDS];
    ushort literals[1 << HUFFMAN_WIDEST]; /* width << 8 | byte */
    uchar weights[256];
    uint huffman_log; /* 0 if there is no tree yet */
    uint has_fields;
};

/* Returns the number of weights, or 0. */
INLINE uint read_coded_weights(local uchar *weights, local struct fse_table *table,
                               struct text source, uint at, uint end)
{
    at = read_distribution(&table->distribution, source, at, HUFFMAN_WIDEST + 1, WEIGHTS_LOG);
    if (at >= end)
        return 0;
    build_table(table, FIELDS);
    struct backward stream = backward_begin(source, at, end);
    uint cell = table->cells[backward_take(&stream, table->distribution.log)];
    uint other = table->cells[backward_take(&stream, table->distribution.log)];
    for (uint count = 0; stream.bits >= 0 && count < 254;) {
        weights[count++] = CELL_SYMBOL(cell);
        uint next = table->cells[CELL_BASE(cell) + backward_take(&stream, CELL_STATE_BITS(cell))];
        cell = other;
        other = next;
        if (stream.bits < 0) {
            weights[count++] = CELL_SYMBOL(cell);
            return count;
        }
    }
    return 0;
}

/* Adds the last weight, which completes the code. Returns the width of the longest code, or 0. */
INLINE uint complete_weights(local uchar *weights, uint count)
{
    uint total = 0, lightest = 0;
    for (uint symbol = 0; symbol < count; symbol++) {
        total += (1U << weights[symbol]) / 2;
        lightest += weights[symbol] == 1;
    }
    uint log = high_bit(total | 1) + 1, rest = (1U << log) - total;
    if (!lightest || log > HUFFMAN_WIDEST || rest & (rest - 1))
        return 0;
    for (uint symbol = count; symbol < 256; symbol++)
        weights[symbol] = symbol == count ? high_bit(rest) + 1 : 0;
    return log;
}

/* Returns where the tree's description ends. */
INLINE uint read_tree(local struct block_tables *tables, local struct fse_table *spare,
                      struct text source, uint at, uint limit)
{
    uint first = text_byte(source, at++), count = first - (DIRECT_WEIGHTS - 1);
    uint end = at + (first < DIRECT_WEIGHTS ? first : (count + 1) / 2);
    if (end > limit)
        return INVALID;
    if (first < DIRECT_WEIGHTS)
        count = read_coded_weights(tables->weights, spare, source, at, end);
    else
        for (uint i = 0; i < count; i++)
            tables->weights[i] = source.data[at + i / 2] >> (i % 2 ? 0 : 4) & 15;
    tables->huffman_log = complete_weights(tables->weights, count);
    return tables->huffman_log ? end : INVALID;
}

/* Blocks */

/* A raw or RLE block counts as one with such literals and no sequences. */
struct block {
    uint end, last, damaged;
    uint literal_type, literal_count;
    uint streams, bounds[HUFFMAN_STREAMS + 1]; /* raw and RLE literals start at bounds[0] */
    uint sequence_count, sequences_at;
    uint modes;
};

INLINE uint field_mode(uint modes, uint field)
{
    return modes >> (6 - 2 * field) & 3;
}

INLINE bool read_jump_table(local struct block *block, struct text source, uint at, uint end)
{
    if (block->streams == 1) {
        block->bounds[0] = at;
    } else {
        block->bounds[0] = at + JUMP_TABLE_BYTES;
        for (uint i = 1; i < HUFFMAN_STREAMS; i++)
            block->bounds[i] = block->bounds[i - 1] + read_number(source, at + 2 * (i - 1), 2);
    }
    block->bounds[block->streams] = end;
    return block->bounds[block->streams - 1] < end &&
           block->literal_count >= (block->streams == 1 ? 1 : 6);
}

/* Returns where the literals end. */
INLINE uint read_literals(local struct block *block, local struct block_tables *tables,
                          local struct fse_table *spare, struct text source, uint at)
{
    uint word = read_number(source, at, 4), type = word & 3, format = word >> 2 & 3;
    block->literal_type = type;
    if (type < TYPE_COMPRESSED) {
        uint bytes = format % 2 ? (format + 3) / 2 : 1;
        block->literal_count = bits_below(word, 8 * bytes) >> (format % 2 ? 4 : 3);
        block->bounds[0] = at + bytes;
        return at + bytes + (type == TYPE_RAW ? block->literal_count : 1);
    }
    uint bytes = max(format, 1U) + 2, width = 4 * bytes - 2;
    uint size =
        bits_below((uint)(upsample((uint)text_byte(source, at + 4), word) >> (4 + width)), width);
    uint end = at + bytes + size;
    block->literal_count = bits_below(word >> 4, width);
    block->streams = format ? HUFFMAN_STREAMS : 1;
    if (end > block->end)
        return INVALID;
    at += bytes;
    if (type == TYPE_COMPRESSED)
        at = read_tree(tables, spare, source, at, end);
    return at < end && tables->huffman_log && read_jump_table(block, source, at, end) ? end
                                                                                      : INVALID;
}

INLINE bool read_sequences_header(local struct block *block, local struct block_tables *tables,
                                  struct text source, uint at)
{
    uint first = text_byte(source, at++);
    if (!first)
        return at == block->end;
    block->sequence_count = first < 128   ? first
                            : first < 255 ? (first - 128) << 8 | text_byte(source, at)
                                          : read_number(source, at, 2) + 0x7f00;
    at += first < 128 ? 0 : first < 255 ? 1 : 2;
    block->modes = text_byte(source, at++);
    for (uint field = 0; field < FIELDS && at < block->end; field++) {
        uint mode = field_mode(block->modes, field);
        at = mode == MODE_REPEAT && !tables->has_fields
                 ? INVALID
                 : read_table(&tables->fields[field].distribution, source, at, field, mode);
    }
    tables->has_fields = true;
    block->sequences_at = at;
    return at < block->end && block->sequence_count && block->modes % 4 == 0;
}

/* Returns whether the block is valid so far. It gives at most `most` bytes. */
INLINE bool read_block(local struct block *block, local struct block_tables *tables,
                       local struct fse_table *spare, struct text source, uint at, uint most)
{
    uint header = read_number(source, at, BLOCK_HEADER_BYTES), type = header >> 1 & 3;
    uint size = header >> 3;
    at += BLOCK_HEADER_BYTES;
    block->last = header & 1;
    block->end = at + (type == TYPE_RLE ? 1 : size);
    block->literal_type = type;
    block->literal_count = size;
    block->bounds[0] = at;
    block->sequence_count = 0;
    if (block->end > source.length || size > most || type > TYPE_COMPRESSED)
        return false;
    if (type != TYPE_COMPRESSED)
        return true;
    at = read_literals(block, tables, spare, source, at);
    return at < block->end && read_sequences_header(block, tables, source, at);
}

/* Frames */

struct frame_header {
    uint end; /* INVALID if the frame cannot give the wanted length */
    uint block_most;
    bool has_checksum;
};

INLINE struct frame_header read_frame_header(struct text source, uint length)
{
    uint flags = text_byte(source, 4), at = 5;
    bool valid = read_number(source, 0, 4) == FRAME_MAGIC && !(flags & 8);
    uint window = length;
    if (!(flags & FRAME_SINGLE_SEGMENT)) {
        uint exponent = text_byte(source, at) >> 3, mantissa = text_byte(source, at) & 7;
        window = (8 + mantissa) << (7 + min(exponent, 10U));
        valid &= exponent <= 21;
        at++;
    }
    uint dictionary_bytes = (1U << (flags & 3)) / 2;
    valid &= !read_number(source, at, dictionary_bytes);
    at += dictionary_bytes;
    uint size_bytes = flags >> 6 ? 1U << (flags >> 6) : flags & FRAME_SINGLE_SEGMENT ? 1 : 0;
    uint size = read_number(source, at, min(size_bytes, 4U)) + (size_bytes == 2 ? 256 : 0);
    valid &= !size_bytes || (size == length && (size_bytes < 8 || !read_number(source, at + 4, 4)));
    return (struct frame_header){valid ? at + size_bytes : INVALID, min(window, BLOCK_MOST_BYTES),
                                 flags & FRAME_HAS_CHECKSUM};
}

INLINE bool is_skippable_frame(struct text source)
{
    return source.length >= 8 && (read_number(source, 0, 4) & ~15U) == SKIPPABLE_MAGIC &&
           read_number(source, 4, 4) == source.length - 8;
}
