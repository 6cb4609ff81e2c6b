/*
 * Writes the literals section of a block. The literals stay in the tile, and a bitmap marks them.
 * Each item takes those of one stretch of the tile.
 */

#define STRETCH_WORDS (CHUNK_BYTES / 32 / ZSTD_GROUP_SIZE)
#define FEWEST_CODED_LITERALS 32U

struct literals_space {
    uint bitmap[CHUNK_BYTES / 32];
    uint counts[256];
    uchar widths[256], weights[256];
    ushort codes[256]; /* with a 1 above the code */
    uint bits_before[HUFFMAN_STREAMS + 1];
    struct huffman_work work;
    struct fse_encoder tree; /* its description has size 0 if the weights cannot be written */
};

/* Runs the statement with `at` as the place of each of the item's literals, from the last. */
#define FOR_EACH_LITERAL(space, at)                                                                \
    for (uint word = (get_local_id(0) + 1) * STRETCH_WORDS;                                        \
         word-- > get_local_id(0) * STRETCH_WORDS;)                                                \
        for (uint rest = (space)->bitmap[word], at; at = 32 * word + high_bit(rest), rest;         \
             rest ^= 1U << at % 32)

INLINE void literals_begin(local struct literals_space *space, uint length)
{
    for (uint word = get_local_id(0); word < CHUNK_BYTES / 32; word += ZSTD_GROUP_SIZE)
        space->bitmap[word] = 32 * word + 32 <= length ? ~0U
                              : 32 * word < length     ? bits_below(~0U, length % 32)
                                                       : 0;
    space->counts[get_local_id(0)] = 0;
}

INLINE void literals_remove(local struct literals_space *space, uint start, uint end)
{
    for (uint at = start; at < end; at = (at | 31) + 1)
        atomic_and(&space->bitmap[at / 32], ~(~0U >> (32 - min(end - at, 32U)) << at % 32));
}

/* Returns how many the item has. */
INLINE uint literals_count(local struct literals_space *space, struct text text)
{
    uint count = 0;
    FOR_EACH_LITERAL (space, at) {
        atomic_inc(&space->counts[text_byte(text, at)]);
        count++;
    }
    return count;
}

INLINE struct alphabet literals_alphabet(local struct literals_space *space)
{
    return (struct alphabet){space->counts, space->widths, 256, HUFFMAN_WIDEST, &space->work};
}

/* The tree. These functions are run by one item. */

/* Two states take turns. Returns false if FSE cannot describe the weights. */
INLINE bool describe_coded_weights(local struct fse_encoder *tree, local const uchar *weights,
                                   uint count)
{
    for (uint weight = 0; weight < FSE_SYMBOLS; weight++)
        tree->counts[weight] = 0;
    for (uint symbol = 0; symbol < count; symbol++)
        tree->counts[weights[symbol]]++;
    fse_normalize(tree, count, WEIGHTS_LOG);
    if (!tree->distribution.log)
        return false;
    fse_build(tree);
    uint at = 8;
    fse_describe(tree, &at);
    uint state = fse_start(tree, fse_step_of(tree, weights[count - 1]));
    uint other = fse_start(tree, fse_step_of(tree, weights[count - 2]));
    for (uint symbol = count - 2; symbol--;) {
        uint bits = fse_encode(tree, &state, fse_step_of(tree, weights[symbol])), next = other;
        describe(&tree->description, &at, bits_below(bits, high_bit(bits)), high_bit(bits));
        other = state;
        state = next;
    }
    describe(&tree->description, &at, bits_below(state, WEIGHTS_LOG), WEIGHTS_LOG);
    describe(&tree->description, &at, other, WEIGHTS_LOG + 1); /* its high bit ends the stream */
    tree->description.bytes[0] = tree->description.size - 1;
    return tree->description.size <= DIRECT_WEIGHTS;
}

/* The last weight is left out. Few weights are given directly, which is nearly as short. */
INLINE void describe_tree(local struct literals_space *space)
{
    local struct description *description = &space->tree.description;
    uint widest = 0, count = 0;
    for (uint symbol = 0; symbol < 256; symbol++) {
        widest = max(widest, (uint)space->widths[symbol]);
        count = space->widths[symbol] ? symbol : count;
    }
    for (uint symbol = 0; symbol < 256; symbol++)
        space->weights[symbol] = space->widths[symbol] ? widest + 1 - space->widths[symbol] : 0;
    if (count > DIRECT_WEIGHTS) {
        if (!describe_coded_weights(&space->tree, space->weights, count))
            description->size = 0;
        return;
    }
    description->bytes[0] = DIRECT_WEIGHTS - 1 + count;
    for (uint i = 0; i < count; i += 2)
        description->bytes[1 + i / 2] =
            space->weights[i] << 4 | (i + 1 < count ? space->weights[i + 1] : 0);
    description->size = 1 + (count + 1) / 2;
}

/* Writing */

INLINE void assign_code(local struct literals_space *space)
{
    uint symbol = get_local_id(0), weight = max((uint)space->weights[symbol], 1U);
    space->codes[symbol] =
        1U << space->widths[symbol] | huffman_place(space->weights, symbol) >> (weight - 1);
}

/* Where the item's literals end, among all literals and among the bits of their codes. */
struct literal_range {
    uint end, end_bit;
    uint total;
};

/* All items call this together. It also finds the bit at which each stream starts. */
INLINE struct literal_range measure_literals(local struct literals_space *space,
                                             local struct scan_space *scan, struct text text,
                                             uint count)
{
    uint bits = 0;
    FOR_EACH_LITERAL (space, at)
        bits += space->widths[text_byte(text, at)];
    struct scanned counted = scan_group(scan, SCAN_SUM, count);
    struct scanned summed = scan_group(scan, SCAN_SUM, bits);
    struct literal_range range = {counted.before + count, summed.before + bits, counted.all};
    uint each = stream_literals(range.total), index = range.end, bit = range.end_bit;
    if (count && (counted.before + each - 1) / each * each < range.end) {
        FOR_EACH_LITERAL (space, at) {
            bit -= space->widths[text_byte(text, at)];
            if (--index % each == 0)
                space->bits_before[index / each] = bit;
        }
    }
    if (get_local_id(0) == 0)
        space->bits_before[HUFFMAN_STREAMS] = summed.all;
    barrier(CLK_LOCAL_MEM_FENCE);
    return range;
}

/* The bytes of the streams before that one. Each ends with a 1 bit. */
INLINE uint stream_start(local const struct literals_space *space, uint stream)
{
    uint bytes = 0;
    for (uint i = 0; i < stream; i++)
        bytes += (space->bits_before[i + 1] - space->bits_before[i]) / 8 + 1;
    return bytes;
}

/* A stream holds its last literal first. The streams start at byte `base` of the frame. */
INLINE void put_streams(local const struct literals_space *space, struct text text,
                        struct literal_range range, global uchar *frame, uint base)
{
    uint each = stream_literals(range.total), index = range.end, bit = range.end_bit;
    uint stream_first = index;
    struct bit_run run = {0};
    FOR_EACH_LITERAL (space, at) {
        if (index-- == stream_first) {
            uint stream = index / each;
            run_end(run);
            run = run_begin(frame, 8 * (base + stream_start(space, stream)) +
                                       space->bits_before[stream + 1] - bit);
            stream_first = stream * each;
        }
        uint code = space->codes[text_byte(text, at)];
        run_put_marked(&run, code);
        bit -= high_bit(code);
        if (index == stream_first)
            run_put(&run, 1, 1);
    }
    run_end(run);
}

/* All items call this together. Returns where the section ends. */
INLINE uint put_literals(local const struct literals_space *space, struct text text,
                         struct literal_range range, global uchar *frame, uint start)
{
    local const struct description *tree = &space->tree.description;
    uint header_bytes = range.total < 1U << 10 ? 3 : range.total < 1U << 14 ? 4 : 5;
    bool coded = range.total >= FEWEST_CODED_LITERALS && tree->size;
    uint base = start + header_bytes + tree->size + JUMP_TABLE_BYTES;
    uint end = coded ? base + stream_start(space, HUFFMAN_STREAMS) : 0;
    coded = coded && end < start + range.total;

    if (coded) {
        clear_bytes(frame, base, end);
        uint at = put_description(frame, start + header_bytes, tree);
        if (get_local_id(0) == 0) {
            ulong sizes =
                (ulong)(end - start - header_bytes) << (4 * header_bytes - 2) | range.total;
            put_number(frame, start, sizes << 4 | (header_bytes - 2) << 2 | TYPE_COMPRESSED,
                       header_bytes);
            for (uint i = 1; i < HUFFMAN_STREAMS; i++)
                at = put_number(frame, at, stream_start(space, i) - stream_start(space, i - 1), 2);
        }
    } else {
        if (get_local_id(0) == 0 && text.length)
            put_number(frame, start, range.total << 4 | 3 << 2 | TYPE_RAW, 3);
        uint to = start + 3 + range.end;
        FOR_EACH_LITERAL (space, at)
            frame[--to] = text_byte(text, at);
        end = start + 3 + range.total;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (coded)
        put_streams(space, text, range, frame, base);
    barrier(CLK_GLOBAL_MEM_FENCE);
    return end;
}
