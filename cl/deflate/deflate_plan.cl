/* Chooses a block's type and codes from the counts of its symbols, and writes its header. */

#define STORED_HEADER 5U /* bytes, on a byte boundary */
#define STORED_MOST 65535U

/* Writes only whole bytes, and none from `limit` on. */
struct bit_writer {
    global uchar *piece;
    uint limit;
    uint at;
    uint bits, count; /* pending bits that do not fill a byte yet */
};

/* Writes at most 24 bits. */
INLINE void put_bits(struct bit_writer *writer, uint bits, uint count)
{
    writer->bits |= bits << writer->count;
    for (writer->count += count; writer->count >= 8; writer->count -= 8) {
        if (writer->at < writer->limit)
            writer->piece[writer->at] = writer->bits;
        writer->at++;
        writer->bits >>= 8;
    }
}

INLINE void put_code(struct bit_writer *writer, uint code)
{
    put_bits(writer, low_bits(code, code_width(code)), code_width(code));
}

INLINE void put_stored_header(struct bit_writer *writer, uint length)
{
    put_bits(writer, DEFLATE_STORED << 1, DEFLATE_TYPE_BITS);
    put_bits(writer, 0, -writer->count % 8);
    put_bits(writer, length, 16);
    put_bits(writer, length ^ 0xffff, 16);
}

struct header_plan {
    uint literals, distances, symbols; /* how many widths it lists, of each code */
    uint run_count;
    ushort runs[DEFLATE_SYMBOLS]; /* the extra bits << 8 | the symbol */
    uint counts[HEADER_SYMBOLS];
    ushort codes[HEADER_SYMBOLS];
    uchar widths[HEADER_SYMBOLS];
};

struct plan_space {
    struct huffman_work work[2];
    struct header_plan header;
    uchar widths[DEFLATE_SYMBOLS];
    uint fixed_bits, dynamic_bits;
};

struct plan {
    uint type;
    uint size; /* of the piece */
};

INLINE struct alphabet plan_alphabet(local struct plan_space *space, local const uint *counts,
                                     bool distances)
{
    uint first = distances ? DEFLATE_FIRST_DISTANCE : 0;
    struct alphabet alphabet = {counts + first, space->widths + first,
                                distances ? DEFLATE_DISTANCES
                                          : DEFLATE_FIRST_LENGTH + DEFLATE_LENGTHS,
                                DEFLATE_CODE_BITS, &space->work[distances]};
    return alphabet;
}

/* Lists the widths up to the last that is not 0, and returns how many those are. */
INLINE uint list_runs(local struct header_plan *header, struct alphabet alphabet)
{
    uint count = alphabet.size;
    while (count > 1 && !alphabet.widths[count - 1])
        count--;
    for (uint at = 0, previous = 0; at < count;) {
        uint width = alphabet.widths[at], run = 1;
        uint most = min(count - at, !width ? 138U : width == previous ? 6U : 1U);
        while (run < most && alphabet.widths[at + run] == width)
            run++;
        uint symbol = width ? HEADER_REPEAT : run < 11 ? HEADER_ZEROS : HEADER_MANY_ZEROS;
        if (run < 3)
            symbol = width, run = 1;
        header->runs[header->run_count++] = (run - header_shortest_run(symbol)) << 8 | symbol;
        header->counts[symbol]++;
        previous = width;
        at += run;
    }
    return count;
}

/* Run by one item. Returns the bits that the header takes after the block's type. */
INLINE uint plan_header(local struct plan_space *space, local const uint *counts)
{
    local struct header_plan *header = &space->header;
    header->run_count = 0;
    for (uint symbol = 0; symbol < HEADER_SYMBOLS; symbol++)
        header->counts[symbol] = 0;
    header->literals = list_runs(header, plan_alphabet(space, counts, false));
    header->distances = list_runs(header, plan_alphabet(space, counts, true));

    struct alphabet alphabet = {header->counts, header->widths, HEADER_SYMBOLS, HEADER_CODE_BITS,
                                space->work};
    huffman_sort(alphabet, ALONE);
    huffman_choose_widths(alphabet);
    huffman_assign(alphabet, header->codes, ALONE);

    uint bits = 0, listed = HEADER_FEWEST;
#pragma unroll 1
    for (uint i = 0; i < HEADER_SYMBOLS; i++) {
        uint symbol = header_order[i], width = header->widths[symbol];
        bits += header->counts[symbol] * (width + header_extra_bits(symbol));
        listed = width ? max(listed, i + 1) : listed;
    }
    header->symbols = listed;
    return 5 + 5 + 4 + 3 * listed + bits;
}

INLINE void put_header(struct bit_writer *writer, local const struct header_plan *header, uint type)
{
    put_bits(writer, type << 1, DEFLATE_TYPE_BITS);
    if (type != DEFLATE_DYNAMIC)
        return;
    put_bits(writer, header->literals - DEFLATE_FIRST_LENGTH, 5);
    put_bits(writer, header->distances - 1, 5);
    put_bits(writer, header->symbols - HEADER_FEWEST, 4);
    for (uint i = 0; i < header->symbols; i++)
        put_bits(writer, header->widths[header_order[i]], 3);
    for (uint i = 0; i < header->run_count; i++) {
        uint run = header->runs[i], symbol = run & 0xff;
        put_code(writer, header->codes[symbol]);
        put_bits(writer, run >> 8, header_extra_bits(symbol));
    }
}

INLINE uint symbol_extra_bits(uint symbol)
{
    if (symbol >= DEFLATE_FIRST_DISTANCE)
        return distance_extra_bits(symbol - DEFLATE_FIRST_DISTANCE);
    return symbol < DEFLATE_FIRST_LENGTH ? 0 : length_extra_bits(symbol - DEFLATE_FIRST_LENGTH);
}

INLINE void add_symbol_bits(local struct plan_space *space, local const uint *counts)
{
    for (uint symbol = get_local_id(0); symbol < DEFLATE_SYMBOLS; symbol += DEFLATE_GROUP_SIZE) {
        uint count = counts[symbol], extra = symbol_extra_bits(symbol);
        if (count) {
            atomic_add(&space->fixed_bits, count * (fixed_width(symbol) + extra));
            atomic_add(&space->dynamic_bits, count * (space->widths[symbol] + extra));
        }
    }
}

/* Sizes include the empty stored block that ends a piece. */
INLINE struct plan cheapest_plan(local const struct plan_space *space, uint length)
{
    uint bits = min(space->fixed_bits, space->dynamic_bits) + 2 * DEFLATE_TYPE_BITS;
    struct plan coded = {space->fixed_bits <= space->dynamic_bits ? DEFLATE_FIXED : DEFLATE_DYNAMIC,
                         (bits + 7) / 8 + 4};
    struct plan stored = {DEFLATE_STORED, length + (2 + (length > STORED_MOST)) * STORED_HEADER};
    if (coded.size < stored.size)
        return coded;
    return stored;
}

/* All items call this together. It is done with `counts` before it writes `codes`. */
INLINE struct plan plan_block(local struct plan_space *space, local const uint *counts,
                              local ushort *codes, uint length)
{
    uint item = get_local_id(0);
    struct alphabet literals = plan_alphabet(space, counts, false);
    struct alphabet distances = plan_alphabet(space, counts, true);
    huffman_sort(literals, WHOLE_GROUP);
    huffman_sort(distances, WHOLE_GROUP);
    if (item == 0)
        space->fixed_bits = space->dynamic_bits = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    /* Use two items that are far apart, so that they run in different warps and in parallel. */
    if (item % (DEFLATE_GROUP_SIZE / 2) == 0)
        huffman_choose_widths(plan_alphabet(space, counts, item != 0));
    barrier(CLK_LOCAL_MEM_FENCE);
    add_symbol_bits(space, counts);
    if (item == 0)
        atomic_add(&space->dynamic_bits, plan_header(space, counts));
    barrier(CLK_LOCAL_MEM_FENCE);

    struct plan plan = cheapest_plan(space, length);
    if (plan.type == DEFLATE_FIXED) {
        for (uint symbol = item; symbol < DEFLATE_SYMBOLS; symbol += DEFLATE_GROUP_SIZE)
            space->widths[symbol] = fixed_width(symbol);
        literals.size = DEFLATE_FIRST_DISTANCE;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    huffman_assign(literals, codes, WHOLE_GROUP);
    huffman_assign(distances, codes + DEFLATE_FIRST_DISTANCE, WHOLE_GROUP);
    return plan;
}
