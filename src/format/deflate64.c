#include "format/deflate64.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/base.h"

#define WINDOW_BYTES (64 * KIB)
#define BATCH_BYTES (512 * KIB)
#define LONGEST_MATCH (3 + 0xffff)

#define LITERAL_CODES 288
#define DISTANCE_CODES 32
#define CODE_LENGTH_CODES 19
#define END_OF_BLOCK 256
#define LAST_LENGTH_CODE 285
#define LONGEST_CODE 15
#define TABLE_BITS 10

struct huffman {
    /* Indexed by the next bits of input: symbol << 4 | length, or 0 if the code is longer. */
    uint16_t table[1 << TABLE_BITS];
    uint16_t counts[LONGEST_CODE + 1]; /* of the codes of each length */
    uint16_t symbols[LITERAL_CODES];   /* in the order of their codes */
};

struct inflater {
    const struct deflate64_io *io;
    int status; /* the first failure; bits that are read after it mean nothing */

    const uint8_t *input;
    size_t input_left;
    bool input_ended;
    uint64_t bits; /* the next bit is the lowest */
    unsigned bit_count;

    struct huffman literals, distances;
    bool has_fixed_codes; /* they are kept, since a block can be as short as 10 bits */

    size_t filled, written; /* of `output`; the written part is kept for matches */
    uint8_t output[WINDOW_BYTES + BATCH_BYTES + LONGEST_MATCH];
};

static void reject(struct inflater *z)
{
    if (!z->status)
        z->status = -EILSEQ;
}

static bool read_input(struct inflater *z)
{
    if (z->status || z->input_ended)
        return false;
    const void *data = NULL;
    ssize_t length = z->io->read(z->io->context, &data);
    z->status = length < 0 ? (int)length : 0;
    z->input_ended = length <= 0;
    z->input = data;
    z->input_left = z->input_ended ? 0 : (size_t)length;
    return !z->input_ended;
}

/* Returns the next 16 bits or more. Those past the end of the input are zeros. */
static inline unsigned peek_bits(struct inflater *z)
{
    if (z->bit_count < 16)
        for (; z->bit_count <= 56 && (z->input_left || read_input(z)); z->bit_count += 8) {
            z->bits |= (uint64_t)*z->input++ << z->bit_count;
            z->input_left--;
        }
    return (unsigned)z->bits;
}

static inline unsigned take_bits(struct inflater *z, unsigned count)
{
    unsigned value = peek_bits(z) & ((1U << count) - 1);
    if (count > z->bit_count) {
        reject(z);
        return 0;
    }
    z->bits >>= count;
    z->bit_count -= count;
    return value;
}

/* A code is stored from its highest bit, and so appears reversed among the input's bits. */
static void fill_table(struct huffman *huffman)
{
    const uint16_t *symbol = huffman->symbols;
    memset(huffman->table, 0, sizeof huffman->table);
    for (unsigned length = 1, code = 0; length <= TABLE_BITS; length++, code <<= 1)
        for (unsigned i = 0; i < huffman->counts[length]; i++, code++, symbol++) {
            unsigned index = 0;
            for (unsigned bit = 0; bit < length; bit++)
                index = index << 1 | (code >> bit & 1);
            for (; index < ARRAY_LEN(huffman->table); index += 1U << length)
                huffman->table[index] = (uint16_t)((unsigned)*symbol << 4 | length);
        }
}

/* The lengths may leave codes unused. take_symbol() refuses those. */
static void build_huffman(struct inflater *z, struct huffman *huffman, const uint8_t *lengths,
                          unsigned count)
{
    uint16_t starts[LONGEST_CODE + 1] = {0};
    memset(huffman->counts, 0, sizeof huffman->counts);
    for (unsigned symbol = 0; symbol < count; symbol++)
        huffman->counts[lengths[symbol]]++;
    for (int length = 1, start = 0, unused = 1; length <= LONGEST_CODE; length++) {
        if ((unused = 2 * unused - huffman->counts[length]) < 0) {
            reject(z);
            return;
        }
        starts[length] = (uint16_t)start;
        start += huffman->counts[length];
    }
    for (unsigned symbol = 0; symbol < count; symbol++)
        if (lengths[symbol])
            huffman->symbols[starts[lengths[symbol]]++] = (uint16_t)symbol;
    fill_table(huffman);
}

/* The codes of one length are consecutive numbers, from `first`. */
static unsigned take_long_symbol(struct inflater *z, const struct huffman *huffman)
{
    unsigned code = 0, first = 0, start = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        code = code << 1 | take_bits(z, 1);
        if (code - first < huffman->counts[length])
            return huffman->symbols[start + code - first];
        start += huffman->counts[length];
        first = (first + huffman->counts[length]) << 1;
    }
    reject(z);
    return 0;
}

static inline unsigned take_symbol(struct inflater *z, const struct huffman *huffman)
{
    unsigned entry = huffman->table[peek_bits(z) % ARRAY_LEN(huffman->table)];
    if (!entry)
        return take_long_symbol(z, huffman);
    take_bits(z, entry & 15);
    return entry >> 4;
}

static void use_fixed_codes(struct inflater *z)
{
    if (z->has_fixed_codes)
        return;
    z->has_fixed_codes = true;
    uint8_t lengths[LITERAL_CODES];
    for (unsigned symbol = 0; symbol < LITERAL_CODES; symbol++)
        lengths[symbol] = symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : 8;
    build_huffman(z, &z->literals, lengths, LITERAL_CODES);
    memset(lengths, 5, DISTANCE_CODES);
    build_huffman(z, &z->distances, lengths, DISTANCE_CODES);
}

/* Symbol 16 repeats the last length, and symbols 17 and 18 give runs of zeros. */
static void read_code_lengths(struct inflater *z, const struct huffman *huffman, uint8_t *lengths,
                              unsigned count)
{
    for (unsigned at = 0; !z->status && at < count;) {
        unsigned symbol = take_symbol(z, huffman);
        unsigned run = symbol < 16    ? 1
                       : symbol == 16 ? 3 + take_bits(z, 2)
                       : symbol == 17 ? 3 + take_bits(z, 3)
                                      : 11 + take_bits(z, 7);
        if (run > count - at || (symbol == 16 && !at)) {
            reject(z);
            return;
        }
        memset(lengths + at, symbol < 16 ? (int)symbol : symbol == 16 ? lengths[at - 1] : 0, run);
        at += run;
    }
}

static void read_dynamic_codes(struct inflater *z)
{
    static const uint8_t order[CODE_LENGTH_CODES] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                     11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint8_t lengths[LITERAL_CODES + DISTANCE_CODES] = {0};
    struct huffman code_lengths;
    z->has_fixed_codes = false;
    unsigned literal_count = 257 + take_bits(z, 5);
    unsigned distance_count = 1 + take_bits(z, 5);
    for (unsigned i = 0, count = 4 + take_bits(z, 4); i < count; i++)
        lengths[order[i]] = (uint8_t)take_bits(z, 3);
    build_huffman(z, &code_lengths, lengths, CODE_LENGTH_CODES);
    read_code_lengths(z, &code_lengths, lengths, literal_count + distance_count);
    build_huffman(z, &z->literals, lengths, literal_count);
    build_huffman(z, &z->distances, lengths + literal_count, distance_count);
}

static void write_output(struct inflater *z)
{
    if (!z->status && z->filled > z->written)
        z->status = z->io->write(z->io->context, z->output + z->written, z->filled - z->written);
}

/* Makes room for the longest match. Returns false after any failure. */
static inline bool make_room(struct inflater *z)
{
    if (z->filled >= WINDOW_BYTES + BATCH_BYTES) {
        write_output(z);
        memcpy(z->output, z->output + z->filled - WINDOW_BYTES, WINDOW_BYTES);
        z->filled = z->written = WINDOW_BYTES;
    }
    return !z->status;
}

static unsigned take_length(struct inflater *z, unsigned symbol)
{
    unsigned code = symbol - (END_OF_BLOCK + 1);
    if (code < 8)
        return 3 + code;
    if (symbol == LAST_LENGTH_CODE)
        return 3 + take_bits(z, 16);
    unsigned extra = code / 4 - 1;
    return 3 + ((4 + code % 4) << extra) + take_bits(z, extra);
}

static unsigned take_distance(struct inflater *z)
{
    unsigned code = take_symbol(z, &z->distances);
    if (code < 4)
        return 1 + code;
    unsigned extra = code / 2 - 1;
    return 1 + ((2 + code % 2) << extra) + take_bits(z, extra);
}

static void copy_match(struct inflater *z, unsigned symbol)
{
    size_t length = take_length(z, symbol);
    size_t distance = take_distance(z);
    if (distance > z->filled) {
        reject(z);
        return;
    }
    /* A match may overlap its source. Each copy then doubles the part that can be copied next. */
    const uint8_t *source = z->output + z->filled - distance;
    for (size_t step; length; length -= step, distance += step) {
        step = min_u64(length, distance);
        memcpy(z->output + z->filled, source, step);
        z->filled += step;
    }
}

static void decode_symbols(struct inflater *z)
{
    for (unsigned symbol; make_room(z) && (symbol = take_symbol(z, &z->literals)) != END_OF_BLOCK;)
        if (symbol < END_OF_BLOCK)
            z->output[z->filled++] = (uint8_t)symbol;
        else if (symbol <= LAST_LENGTH_CODE)
            copy_match(z, symbol);
        else
            reject(z);
}

static void copy_stored(struct inflater *z)
{
    take_bits(z, z->bit_count % 8);
    unsigned length = take_bits(z, 16);
    if (take_bits(z, 16) != (length ^ 0xffff))
        reject(z);
    while (length-- && make_room(z))
        z->output[z->filled++] = (uint8_t)take_bits(z, 8);
}

static void decode_block(struct inflater *z)
{
    switch (take_bits(z, 2)) {
    case 0:
        copy_stored(z);
        break;
    case 1:
        use_fixed_codes(z);
        decode_symbols(z);
        break;
    case 2:
        read_dynamic_codes(z);
        decode_symbols(z);
        break;
    default:
        reject(z);
    }
}

int deflate64_decompress(const struct deflate64_io *io)
{
    struct inflater *z = malloc(sizeof *z);
    if (!z)
        return -ENOMEM;
    memset(z, 0, offsetof(struct inflater, output));
    z->io = io;
    for (bool last = false; !z->status && !last;) {
        last = take_bits(z, 1);
        decode_block(z);
    }
    write_output(z);
    int status = z->status;
    free(z);
    return status;
}
