/*
 * Compresses each tile as one piece of Deflate. The tile is parsed twice, to count its symbols and
 * then to write them, because its matches fit neither in local memory nor, for many tiles, in
 * scratch.
 */
#include "deflate/deflate_abi.h"

#include "common/match_finder.cl"
#include "common/scan.cl"
#include "deflate/deflate_core.h"
#include "deflate/huffman_build.cl"

#include "deflate/deflate_plan.cl"

/*
 * An item's *tail* is its last bits, which do not fill a byte. This flag on a tail says that the
 * item completed a byte before it, so the tail starts a new byte.
 */
#define TAIL_FRESH 0x80U

struct compress_space {
    union {
        struct match_space match;
        struct plan_space plan;
    };
    union {
        uint counts[DEFLATE_SYMBOLS];
        struct {
            ushort codes[DEFLATE_SYMBOLS];
            struct scan_space scan;
            uchar tails[DEFLATE_GROUP_SIZE];
        };
    };
};

/* A literal or a match. Symbols are indexes into the arrays that hold both alphabets. */
struct token {
    uint symbol, extra;
    uint far_symbol, far_extra; /* of the distance; 0 for a literal */
};

/* Goes through an item's part of the tile. */
struct walk {
    struct match_list list;
    uint at, index;
};

INLINE struct token next_token(struct walk *walk, struct text text)
{
    struct match match = {.start = walk->list.end};
    if (walk->index < walk->list.count)
        match = match_get(walk->list, walk->index);
    if (walk->at < match.start)
        return (struct token){text_byte(text, walk->at++), 0, 0, 0};
    walk->at += match.length;
    walk->index++;
    uint length = length_symbol(match.length), distance = distance_symbol(match.distance);
    return (struct token){DEFLATE_FIRST_LENGTH + length, match.length - length_base(length),
                          DEFLATE_FIRST_DISTANCE + distance,
                          match.distance - distance_base(distance)};
}

INLINE void count_symbols(local uint *counts, struct match_list list, struct text text)
{
    for (struct walk walk = {list, list.start, 0}; walk.at < list.end;) {
        struct token token = next_token(&walk, text);
        atomic_inc(&counts[token.symbol]);
        if (token.far_symbol)
            atomic_inc(&counts[token.far_symbol]);
    }
}

INLINE uint list_bits(local const ushort *codes, struct match_list list, struct text text)
{
    uint bits = 0;
    for (struct walk walk = {list, list.start, 0}; walk.at < list.end;) {
        struct token token = next_token(&walk, text);
        bits += code_width(codes[token.symbol]);
        if (token.far_symbol)
            bits += symbol_extra_bits(token.symbol) + code_width(codes[token.far_symbol]) +
                    symbol_extra_bits(token.far_symbol);
    }
    return bits;
}

INLINE void put_list(struct bit_writer *writer, local const ushort *codes, struct match_list list,
                     struct text text)
{
    for (struct walk walk = {list, list.start, 0}; walk.at < list.end;) {
        struct token token = next_token(&walk, text);
        put_code(writer, codes[token.symbol]);
        if (token.far_symbol) {
            put_bits(writer, token.extra, symbol_extra_bits(token.symbol));
            put_code(writer, codes[token.far_symbol]);
            put_bits(writer, token.far_extra, symbol_extra_bits(token.far_symbol));
        }
    }
}

/*
 * Returns the bits that earlier items put in the byte where this item starts. `carried` is the bits
 * left over from the previous window.
 */
INLINE uint gather_tails(local const uchar *tails, uint item, uint carried)
{
    uint bits = 0;
    while (item && !(bits & TAIL_FRESH))
        bits |= tails[--item];
    return bits & TAIL_FRESH ? bits - TAIL_FRESH : bits | carried;
}

/*
 * Writes a window's tokens in parallel. A byte that several items share is written by the item that
 * completes it, which then adds the bits of the earlier ones. All items pass the same `writer`.
 */
INLINE void put_window(struct bit_writer *writer, local struct compress_space *space,
                       struct match_list list, struct text text)
{
    uint item = get_local_id(0);
    struct scanned bits = scan_group(&space->scan, SCAN_SUM, list_bits(space->codes, list, text));
    uint start = writer->count + bits.before, first = writer->at + start / 8;
    struct bit_writer own = {writer->piece, writer->limit, first, 0, start % 8};
    put_list(&own, space->codes, list, text);
    space->tails[item] = own.bits | (own.at > first ? TAIL_FRESH : 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first < min(own.at, own.limit))
        own.piece[first] |= gather_tails(space->tails, item, writer->bits);
    writer->bits = gather_tails(space->tails, DEFLATE_GROUP_SIZE, writer->bits);
    writer->at += (writer->count + bits.all) / 8;
    writer->count = (writer->count + bits.all) % 8;
}

INLINE void put_stored(struct bit_writer *writer, struct text text)
{
    for (uint done = 0; done < text.length; done += STORED_MOST) {
        uint length = min(text.length - done, STORED_MOST);
        struct bit_writer header = *writer;
        if (get_local_id(0) == 0)
            put_stored_header(&header, length);
        writer->at += STORED_HEADER;
#pragma unroll 4
        for (uint i = get_local_id(0); i < length; i += DEFLATE_GROUP_SIZE)
            writer->piece[writer->at + i] = text_byte(text, done + i);
        writer->at += length;
    }
}

/* All items call this together, and get the same writer. */
INLINE struct bit_writer start_block(local struct compress_space *space, struct bit_writer writer,
                                     uint type)
{
    local uint *left = space->scan.values[0];
    if (get_local_id(0) == 0) {
        if (type != DEFLATE_STORED)
            put_header(&writer, &space->plan.header, type);
        left[0] = writer.at, left[1] = writer.bits, left[2] = writer.count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    writer.at = left[0], writer.bits = left[1], writer.count = left[2];
    return writer;
}

INLINE void count_tile(local struct compress_space *space, struct text text,
                       struct match_rules rules)
{
    for (uint symbol = get_local_id(0); symbol < DEFLATE_SYMBOLS; symbol += DEFLATE_GROUP_SIZE)
        space->counts[symbol] = symbol == DEFLATE_END;
    match_begin(&space->match);
    uint base = 0;
    do {
        count_symbols(space->counts, match_window(&space->match, text, base, rules), text);
        base += MATCH_WINDOW;
    } while (base < text.length);
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Loops with barriers run at least once, or PoCL would copy all the code after them. */
INLINE void put_tile(struct bit_writer *writer, local struct compress_space *space,
                     struct text text, struct match_rules rules, bool wanted)
{
    match_begin(&space->match);
    uint base = 0;
    do {
        struct match_list list = match_window(&space->match, text, base, rules);
        list.end = wanted ? list.end : 0;
        put_window(writer, space, list, text);
        base += MATCH_WINDOW;
    } while (wanted && base < text.length);
}

kernel void deflate_compress(KERNEL_ARGS, const struct compress_params params)
{
    local struct compress_space space;

    struct tile tile = JOB_TILES(params.job)[get_group_id(0)];
    struct text text = TILE_TEXT(tile);
    text.length = min(text.length, CHUNK_BYTES);
    uint room = params.job.output_bytes - min(tile.note, params.job.output_bytes);
    struct match_rules rules = {DEFLATE_LONGEST, DEFLATE_FARTHEST,
                                text.length - min(text.length, MATCH_SHORTEST - 1), text.length};

    count_tile(&space, text, rules);
    struct plan plan = plan_block(&space.plan, space.counts, space.codes, text.length);
    struct bit_writer writer = {scratch + params.job.output + tile.note,
                                room < DEFLATE_BOUND(text.length) ? 0 : plan.size, 0, 0, 0};
    writer = start_block(&space, writer, plan.type);
    put_tile(&writer, &space, text, rules, plan.type != DEFLATE_STORED);
    if (plan.type == DEFLATE_STORED && writer.limit)
        put_stored(&writer, text);
    if (get_local_id(0) == 0) {
        if (plan.type != DEFLATE_STORED)
            put_code(&writer, space.codes[DEFLATE_END]);
        put_stored_header(&writer, 0);
        ((global uint *)(scratch + params.sizes))[get_group_id(0)] = writer.limit;
    }
}
