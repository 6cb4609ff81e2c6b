/*
 * Decompresses zstd frames, with a work-group for each.
 *
 * A block's literals are decoded into the end of the frame's contents. That needs no scratch, and
 * is safe because the bytes still to be made are never fewer than the literals still to be used.
 *
 * Sequences are decoded in *batches*. FSE states form a chain, so one item follows it, and notes
 * only each sequence's codes and place in the stream. Each item then decodes one sequence. The
 * contents are made in *rounds*, in which each byte gets a link to its source; see links.cl.
 */
#include "zstd/zstd_abi.h"

#include "common/links.cl"
#include "common/scan.cl"
#include "zstd/xxh64.cl"
#include "zstd/zstd_core.cl"
#include "zstd/zstd_read.cl"

#define BATCH (ZSTD_GROUP_SIZE - 1) /* one item is left for the literals at the end of a block */
#define SEQUENCE_MOST_BITS 89U
#define WINDOW_WORDS (ZSTD_GROUP_SIZE * SEQUENCE_MOST_BITS / 32 + 2)

/* A part of the sequences' bitstream, and what was found there. */
struct window {
    uint words[WINDOW_WORDS + 2];
    uint places[ZSTD_GROUP_SIZE]; /* the bit above the sequence's extra bits */
    uint codes[ZSTD_GROUP_SIZE];  /* a byte for each field */
};

struct decompress_space {
    struct block_tables tables;
    struct block block;
    union {
        struct fse_table weights_table;
        struct window window;
        int links[ROUND];
        struct xxh64_space checksum;
    };
    /* For each sequence of the batch. Its literals lie at `sources` in the contents. */
    uint starts[ZSTD_GROUP_SIZE], literal_lengths[ZSTD_GROUP_SIZE];
    uint sources[ZSTD_GROUP_SIZE], offsets[ZSTD_GROUP_SIZE];
    uint repeats[REPEAT_CODES];
    int bits_left;
    uint damaged;
    struct scan_space scan;
};

struct decompressor {
    struct text source;
    global uchar *contents;
    uint length, done;
    uint literals_left, sequences_left;
    struct backward stream;
    uint states[FIELDS]; /* only item 0 has them */
    bool damaged;
};

/* Literals */

INLINE void fill_huffman_table(local struct block_tables *tables)
{
    uint symbol = get_local_id(0), weight = tables->weights[symbol];
    uint place = huffman_place(tables->weights, symbol);
    for (uint i = 0; i < (1U << weight) / 2; i++)
        tables->literals[place + i] = (tables->huffman_log + 1 - weight) << 8 | symbol;
}

/* Returns whether the stream held exactly that many. */
INLINE bool decode_stream(local const struct block_tables *tables, struct backward stream,
                          global uchar *to, uint count)
{
    uint shift = 64 - tables->huffman_log;
    for (uint done = 0; done < count;) {
        ulong bits = backward_peek(stream);
        for (uint end = min(done + 57 / HUFFMAN_WIDEST, count); done < end; done++) {
            uint entry = tables->literals[bits >> shift];
            to[done] = (uchar)entry;
            bits <<= entry >> 8;
            stream.bits -= entry >> 8;
        }
    }
    return stream.bits == 0;
}

INLINE void decode_literals(local struct decompress_space *space, struct decompressor d)
{
    local const struct block *block = &space->block;
    global uchar *to = d.contents + d.length - d.literals_left;
    uint item = get_local_id(0);
    if (block->literal_type < TYPE_COMPRESSED) {
        uint step = block->literal_type == TYPE_RAW;
        for (uint i = item; i < d.literals_left; i += ZSTD_GROUP_SIZE)
            to[i] = d.source.data[block->bounds[0] + i * step];
    } else if (item < block->streams) {
        uint each = stream_literals(d.literals_left), first = item * each;
        struct backward stream =
            backward_begin(d.source, block->bounds[item], block->bounds[item + 1]);
        if (!decode_stream(&space->tables, stream, to + first,
                           item + 1 < block->streams ? each : d.literals_left - first))
            atomic_or(&space->damaged, 1);
    }
}

/* Sequences */

/* Returns the stream's bit at which the window starts. That is negative near the stream's end. */
INLINE int load_window(local uint *words, struct backward stream)
{
    int end = (max(stream.bits, 0) + 7) / 8, base = end - 4 * (int)WINDOW_WORDS;
    for (int i = get_local_id(0); i < (int)WINDOW_WORDS + 2; i += ZSTD_GROUP_SIZE) {
        uint word = 0;
        UNROLL
        for (int at = base + 4 * i + 3; at >= base + 4 * i; at--)
            word = word << 8 | (at >= 0 && at < end ? stream.data[at] : 0);
        words[i] = word;
    }
    return 8 * base;
}

INLINE uint window_bits(local const uint *words, uint lowest)
{
    return (uint)(upsample(words[lowest / 32 + 1], words[lowest / 32]) >> lowest % 32);
}

/*
 * Run by item 0. Follows the states through `count` sequences from bit `*at` of the window. Returns
 * whether any of them has a repeat offset.
 */
INLINE bool follow_states(local struct decompress_space *space, struct decompressor *d, uint count,
                          uint *at)
{
    local const struct fse_table *tables = space->tables.fields;
    uint lowest_offset = 0xffffffffU, all = 0;
    for (uint i = 0; i < count; i++) {
        uint literal = tables[LITERAL_LENGTH].cells[d->states[LITERAL_LENGTH]];
        uint offset = tables[OFFSET].cells[d->states[OFFSET]];
        uint match = tables[MATCH_LENGTH].cells[d->states[MATCH_LENGTH]];
        uint place = *at;
        all = literal + offset + match;
        *at -= CELL_EXTRA_BITS(all) + CELL_STATE_BITS(all);
        uint bits = window_bits(space->window.words, *at);
        d->states[OFFSET] = CELL_BASE(offset) + bits_below(bits, CELL_STATE_BITS(offset));
        bits >>= CELL_STATE_BITS(offset);
        d->states[MATCH_LENGTH] = CELL_BASE(match) + bits_below(bits, CELL_STATE_BITS(match));
        bits >>= CELL_STATE_BITS(match);
        d->states[LITERAL_LENGTH] = CELL_BASE(literal) + bits_below(bits, CELL_STATE_BITS(literal));
        space->window.places[i] = place;
        space->window.codes[i] = CELL_SYMBOL(literal) << 8 * LITERAL_LENGTH |
                                 CELL_SYMBOL(offset) << 8 * OFFSET |
                                 CELL_SYMBOL(match) << 8 * MATCH_LENGTH;
        lowest_offset = min(lowest_offset, offset);
    }
    if (count == d->sequences_left) /* the last sequence updates no state */
        *at += CELL_STATE_BITS(all);
    return CELL_SYMBOL(lowest_offset) <= high_bit(REPEAT_CODES);
}

INLINE uint take_field(local const struct window *window, uint field, uint *at)
{
    uint code = window->codes[get_local_id(0)] >> 8 * field & 0xff;
    uint count = code_extra_bits(field, code);
    *at -= count;
    return code_base(field, code) + bits_below(window_bits(window->words, *at), count);
}

/* Run by item 0. Replaces repeat offsets from sequence `first` on, and keeps their history. */
INLINE void resolve_repeats(local struct decompress_space *space, uint first, uint count)
{
    uint latest = space->repeats[0], second = space->repeats[1], third = space->repeats[2];
    for (uint i = first; i < count; i++) {
        uint offset = space->offsets[i], value = offset + REPEAT_CODES;
        uint which = value > REPEAT_CODES ? REPEAT_CODES + 1 : value - !!space->literal_lengths[i];
        if (which <= REPEAT_CODES)
            offset = PICK4(which, latest, second, third, latest - 1);
        third = which > 1 ? second : third;
        second = which > 0 ? latest : second;
        space->offsets[i] = latest = offset;
    }
    space->repeats[0] = latest, space->repeats[1] = second, space->repeats[2] = third;
}

/* All items call this together. Returns the length of the item's match. */
INLINE uint decode_batch(local struct decompress_space *space, struct decompressor *d, uint count)
{
    uint item = get_local_id(0), match_length = 0;
    int base = load_window(space->window.words, d->stream);
    barrier(CLK_LOCAL_MEM_FENCE);
    bool repeats = false;
    if (item == 0) {
        uint at = d->stream.bits - base;
        repeats = follow_states(space, d, count, &at);
        space->bits_left = base + (int)at;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    d->stream.bits = space->bits_left;
    d->sequences_left -= count;
    space->literal_lengths[item] = 0;
    if (item < count) {
        uint at = space->window.places[item];
        space->offsets[item] = take_field(&space->window, OFFSET, &at) - REPEAT_CODES;
        match_length = take_field(&space->window, MATCH_LENGTH, &at);
        space->literal_lengths[item] = take_field(&space->window, LITERAL_LENGTH, &at);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        resolve_repeats(space, repeats ? 0 : count - min(count, REPEAT_CODES), count);
    return match_length;
}

/* Contents */

/* A match that refers to bytes before the contents has the offset 0. */
INLINE int link_of(local const struct decompress_space *space, global const uchar *contents,
                   uint at)
{
    uint sequence = 0;
    UNROLL
    for (uint step = ZSTD_GROUP_SIZE / 2; step; step /= 2)
        sequence += space->starts[sequence + step] <= at ? step : 0;
    uint within = at - space->starts[sequence], literals = space->literal_lengths[sequence];
    if (within < literals)
        return ~(int)contents[space->sources[sequence] + within];
    uint offset = space->offsets[sequence];
    within -= literals;
    if (!offset)
        return ~0;
    /* A match that overlaps its source repeats it. */
    return at - within - offset + (within < offset ? within : within % offset);
}

/* Loops with barriers run at least once, or PoCL would copy all the code after them. */
INLINE void make_contents(local struct decompress_space *space, struct decompressor d, uint end)
{
    uint first = d.done;
    do {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        UNROLL
        for (uint i = 0; i < ITEM_BYTES; i++) {
            uint place = i * ZSTD_GROUP_SIZE + get_local_id(0);
            space->links[place] =
                first + place < end ? link_of(space, d.contents, first + place) : ~0;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        follow_links(space->links, d.contents, first, end);
        first += ROUND;
    } while (first < end);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

/* The block may give bytes up to `limit`. */
INLINE void decompress_batch(local struct decompress_space *space, struct decompressor *d,
                             uint limit)
{
    uint item = get_local_id(0), count = min(d->sequences_left, BATCH);
    uint match_length = decode_batch(space, d, count),
         literal_length = space->literal_lengths[item];
    struct scanned literals = scan_group(&space->scan, SCAN_SUM, literal_length);
    d->damaged |= literals.all > d->literals_left ||
                  (d->sequences_left ? d->stream.bits < 0 : d->stream.bits != 0);
    uint used = d->sequences_left || d->damaged ? literals.all : d->literals_left;
    if (item == count)
        space->literal_lengths[item] = literal_length = used - literals.all;
    struct scanned bytes = scan_group(&space->scan, SCAN_SUM, literal_length + match_length);
    d->damaged |= d->done + bytes.all + d->literals_left - used > limit;

    space->starts[item] = d->done + bytes.before;
    space->sources[item] = d->length - d->literals_left + literals.before;
    if (item < count && space->offsets[item] - 1 >= d->done + bytes.before + literal_length) {
        space->offsets[item] = 0;
        atomic_or(&space->damaged, 1);
    }
    uint end = d->done + (d->damaged ? 0 : bytes.all);
    make_contents(space, *d, end);
    d->done = end;
    d->literals_left -= used;
    d->damaged |= space->damaged;
}

/* Reads the block's headers and builds its tables. */
INLINE void enter_block(local struct decompress_space *space, struct decompressor *d, uint at,
                        uint most)
{
    local struct block *block = &space->block;
    uint item = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        block->damaged =
            at > d->source.length ||
            !read_block(block, &space->tables, &space->weights_table, d->source, at, most) ||
            block->literal_count > min(most, d->length - d->done);
    barrier(CLK_LOCAL_MEM_FENCE);
    d->damaged = block->damaged;
    d->literals_left = d->damaged ? 0 : block->literal_count;
    d->sequences_left = d->damaged ? 0 : block->sequence_count;
    if (!d->damaged && block->literal_type == TYPE_COMPRESSED)
        fill_huffman_table(&space->tables);
    barrier(CLK_LOCAL_MEM_FENCE);

    /* These items lie apart from those that decode literals, so a GPU runs both at once. */
    uint field = item - ZSTD_GROUP_SIZE / 2;
    if (field < FIELDS && d->sequences_left && field_mode(block->modes, field) != MODE_REPEAT)
        build_table(&space->tables.fields[field], field);
    if (d->literals_left)
        decode_literals(space, *d);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    d->stream = (struct backward){d->source.data, 0};
    if (d->sequences_left) {
        d->stream = backward_begin(d->source, block->sequences_at, block->end);
        UNROLL
        for (uint i = 0; i < FIELDS; i++)
            d->states[i] = backward_take(&d->stream, space->tables.fields[i].distribution.log);
    }
}

kernel void zstd_decompress(KERNEL_ARGS, const struct decompress_params params)
{
    local struct decompress_space space;

    global struct decompress_task *task =
        (global struct decompress_task *)(scratch + params.tasks) + get_group_id(0);
    bool allowed = task->head_bytes <= ZSTD_MOST_BYTES && !task->tail_bytes &&
                   task->length <= ZSTD_MOST_LENGTH;
    uint size = allowed ? task->head_bytes : 0;
    struct decompressor d = {.source = make_text(SLAB(task->slabs) + task->head, size, size),
                             .contents = SLAB(task->slabs >> 16) + task->to,
                             .length = allowed ? task->length : 0};
    struct frame_header header = read_frame_header(d.source, d.length);
    if (get_local_id(0) == 0) {
        space.repeats[0] = 1, space.repeats[1] = 4, space.repeats[2] = 8;
        space.damaged = space.tables.huffman_log = space.tables.has_fields = 0;
    }

    uint at = header.end, blocks = 0;
    do {
        enter_block(&space, &d, at, header.block_most);
        uint limit = min(d.length, d.done + header.block_most);
        do
            decompress_batch(&space, &d, limit);
        while (!d.damaged && d.sequences_left);
        d.damaged |= ++blocks > ZSTD_MOST_BLOCKS;
        at = d.damaged ? INVALID : space.block.end;
    } while (!d.damaged && !space.block.last);

    uint summed = !d.damaged && header.has_checksum ? d.done : 0;
    uint sum = xxh64_group(&space.checksum, make_text(d.contents, summed, summed));
    bool whole = !d.damaged && d.done == d.length &&
                 at + (header.has_checksum ? CHECKSUM_BYTES : 0) == size &&
                 (!header.has_checksum || sum == read_number(d.source, at, CHECKSUM_BYTES));
    if (get_local_id(0) == 0 && (whole || (!d.length && is_skippable_frame(d.source))))
        task->failed = 0;
}
