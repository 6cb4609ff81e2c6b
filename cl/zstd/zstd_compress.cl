/*
 * Compresses each tile as one zstd frame, with Huffman literals and FSE sequences. It uses no
 * repeat offsets, which would chain each sequence to those before it.
 */
#include "deflate/deflate_abi.h"
#include "zstd/zstd_abi.h"

/* No shorter than a stored_match. Shorter matches would save next to nothing. */
#define MATCH_SHORTEST 6U

#include "common/match_finder.cl"
#include "common/scan.cl"
#include "deflate/deflate_core.h"
#include "deflate/huffman_build.cl"
#include "zstd/xxh64.cl"
#include "zstd/zstd_core.cl"

#include "zstd/fse_encode.cl"
#include "zstd/zstd_bits.cl"
#include "zstd/zstd_literals.cl"
#include "zstd/zstd_sequences.cl"

struct compress_space {
    union {
        struct xxh64_space checksum;
        struct match_space match;
        struct {
            struct literals_space literals;
            struct sequences_space sequences;
        };
    };
    struct scan_space scan;
};

/* Loops with barriers run at least once, or PoCL would copy all the code after them. */
INLINE void find_matches(local struct compress_space *space, struct text text,
                         struct match_stack *stack)
{
    struct match_rules rules = {(1U << MATCH_LENGTH_BITS) - 1, CHUNK_BYTES - 1,
                                text.length - min(text.length, MATCH_SHORTEST - 1), text.length};
    match_begin(&space->match);
    uint base = 0;
    do {
        struct match_list list = match_window(&space->match, text, base, rules);
        struct scanned counted = scan_group(&space->scan, SCAN_SUM, list.count);
        for (uint i = 0; i < list.count; i++) {
            struct match match = match_get(list, i);
            *(stack->top - 1 - (stack->count + counted.before + i)) =
                (struct stored_match){match.start, match.length, match.distance};
        }
        stack->count += counted.all;
        base += MATCH_WINDOW;
    } while (base < text.length);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

/* Returns how many literals the item has. */
INLINE uint count_symbols(local struct compress_space *space, struct text text,
                          struct match_stack stack)
{
    uint item = get_local_id(0);
    literals_begin(&space->literals, text.length);
    if (item < FIELDS * FSE_SYMBOLS)
        space->sequences.fields[item / FSE_SYMBOLS].counts[item % FSE_SYMBOLS] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; i < stack.count; i += ZSTD_GROUP_SIZE) {
        struct sequence sequence = sequence_at(stack, i);
        literals_remove(&space->literals, sequence.start, sequence.end);
        UNROLL
        for (uint field = 0; field < FIELDS; field++)
            atomic_inc(&space->sequences.fields[field].counts[sequence.codes[field]]);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    uint literals = literals_count(&space->literals, text);
    barrier(CLK_LOCAL_MEM_FENCE);
    return literals;
}

INLINE void plan_codes(local struct compress_space *space, uint sequence_count)
{
    huffman_sort(literals_alphabet(&space->literals), WHOLE_GROUP);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        huffman_choose_widths(literals_alphabet(&space->literals));
        describe_tree(&space->literals);
    }
    /* These items lie apart from the first, so a GPU runs both at once. */
    uint field = get_local_id(0) - ZSTD_GROUP_SIZE / 2;
    if (field < FIELDS && sequence_count)
        plan_field(&space->sequences.fields[field], field, sequence_count);
    barrier(CLK_LOCAL_MEM_FENCE);
    assign_code(&space->literals);
}

INLINE uint frame_header_bytes(uint length)
{
    return length < 256 ? 6 : 7;
}

/* Run by one item. The block's contents end at `end`. */
INLINE uint put_framing(global uchar *frame, uint length, uint type, uint end, uint checksum)
{
    uint wide = length >= 256;
    uint at = put_number(frame, 0, FRAME_MAGIC, 4);
    at = put_number(frame, at, wide << 6 | FRAME_SINGLE_SEGMENT | FRAME_HAS_CHECKSUM, 1);
    at = put_number(frame, at, length - 256 * wide, 1 + wide);
    put_number(frame, at, (end - at - BLOCK_HEADER_BYTES) << 3 | type << 1 | 1, BLOCK_HEADER_BYTES);
    return put_number(frame, end, checksum, CHECKSUM_BYTES);
}

kernel void zstd_compress(KERNEL_ARGS, const struct compress_params params)
{
    local struct compress_space space;

    struct tile tile = JOB_TILES(params.job)[get_group_id(0)];
    struct text text = TILE_TEXT(tile);
    text.length = min(text.length, CHUNK_BYTES);
    uint room = params.job.output_bytes - min(tile.note, params.job.output_bytes);
    /* Nothing is written for an empty text. PoCL miscompiles a return before the barriers. */
    if (room < ZSTD_BOUND(text.length) || tile.note % 4)
        text.length = 0;
    global uchar *frame = scratch + params.job.output + tile.note;
    uint top = text.length ? ZSTD_BOUND(text.length) & ~3U : 0;
    struct match_stack stack = {(global struct stored_match *)(frame + top), 0};

    uint checksum = xxh64_group(&space.checksum, text);
    find_matches(&space, text, &stack);
    uint literals = count_symbols(&space, text, stack);
    plan_codes(&space, stack.count);
    struct literal_range range = measure_literals(&space.literals, &space.scan, text, literals);
    uint start = frame_header_bytes(text.length) + BLOCK_HEADER_BYTES;
    uint end = put_literals(&space.literals, text, range, frame, start);
    end = put_sequences(&space.sequences, &space.scan, stack, frame, end);

    bool shrinks = end && end < start + text.length;
    for (uint at = get_local_id(0); !shrinks && at < text.length; at += ZSTD_GROUP_SIZE)
        frame[start + at] = text_byte(text, at);
    if (get_local_id(0) == 0)
        ((global uint *)(scratch + params.sizes))[get_group_id(0)] =
            text.length ? put_framing(frame, text.length, shrinks ? TYPE_COMPRESSED : TYPE_RAW,
                                      shrinks ? end : start + text.length, checksum)
                        : 0;
}
