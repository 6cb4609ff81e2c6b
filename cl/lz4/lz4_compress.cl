/* Compresses each tile as one LZ4 block. Each item writes the sequences of its own matches. */
#include "lz4/lz4_abi.h"

#include "common/match_finder.cl"
#include "common/scan.cl"
#include "lz4/lz4_core.h"

/*
 * The longest match. In a long repeat every item compares this many bytes, so it is kept short; a
 * match of this length still costs only 7 bytes.
 */
#define COMPRESS_LONGEST 1024U

/* This many literals in a row are copied by the whole group. */
#define LONG_RUN 64U
#define LONG_RUNS (MATCH_WINDOW / LONG_RUN + 1)

struct long_runs {
    uint count;
    struct {
        ushort from, to, length;
    } list[LONG_RUNS];
};

struct compressor {
    struct text text;
    global uchar *block;
    uint limit;
    uint size;   /* so far; nothing more is written once it is past the limit */
    uint anchor; /* the end of the last match */
};

INLINE uint rest_bytes(uint count)
{
    return (count + LZ4_BYTE_MORE - LZ4_TOKEN_MORE) / LZ4_BYTE_MORE;
}

/* The put functions write at `to`, and return the offset after what they wrote. */
INLINE uint put_rest(global uchar *block, uint to, uint count)
{
    if (count < LZ4_TOKEN_MORE)
        return to;
    for (count -= LZ4_TOKEN_MORE; count >= LZ4_BYTE_MORE; count -= LZ4_BYTE_MORE)
        block[to++] = LZ4_BYTE_MORE;
    block[to] = count;
    return to + 1;
}

INLINE uint put_token(global uchar *block, uint to, uint literals, uint match_count)
{
    block[to] = min(literals, LZ4_TOKEN_MORE) << 4 | min(match_count, LZ4_TOKEN_MORE);
    return put_rest(block, to + 1, literals);
}

INLINE uint put_sequence(struct compressor compressor, local struct long_runs *runs, uint to,
                         uint anchor, struct match match)
{
    uint literals = match.start - anchor;
    to = put_token(compressor.block, to, literals, match.length - LZ4_SHORTEST);
    if (literals < LONG_RUN) {
        for (uint i = 0; i < literals; i++)
            compressor.block[to + i] = text_byte(compressor.text, anchor + i);
    } else {
        uint index = atomic_inc(&runs->count);
        runs->list[index].from = anchor;
        runs->list[index].to = to;
        runs->list[index].length = literals;
    }
    to += literals;
    compressor.block[to] = match.distance;
    compressor.block[to + 1] = match.distance >> 8;
    return put_rest(compressor.block, to + 2, match.length - LZ4_SHORTEST);
}

INLINE void copy_together(struct compressor compressor, uint to, uint from, uint length)
{
    for (uint i = get_local_id(0); i < length; i += LZ4_GROUP_SIZE)
        compressor.block[to + i] = text_byte(compressor.text, from + i);
}

/* Returns where the list's last match ends, or 0 for an empty list. */
INLINE uint list_end(struct match_list list)
{
    if (!list.count)
        return 0;
    struct match last = match_get(list, list.count - 1);
    return last.start + last.length;
}

INLINE uint list_bytes(struct match_list list, uint anchor)
{
    uint bytes = 0;
    for (uint i = 0; i < list.count; i++) {
        struct match match = match_get(list, i);
        uint literals = match.start - anchor;
        bytes += 3 + rest_bytes(literals) + literals + rest_bytes(match.length - LZ4_SHORTEST);
        anchor = match.start + match.length;
    }
    return bytes;
}

INLINE void put_window(struct compressor *compressor, struct match_list list,
                       local struct scan_space *scan, local struct long_runs *runs)
{
    if (get_local_id(0) == 0)
        runs->count = 0;
    struct scanned ends = scan_group(scan, SCAN_MAX, list_end(list));
    uint anchor = max(compressor->anchor, ends.before);
    struct scanned bytes = scan_group(scan, SCAN_SUM, list_bytes(list, anchor));
    uint to = compressor->size + bytes.before;
    compressor->size += bytes.all;
    compressor->anchor = max(compressor->anchor, ends.all);

    uint count = compressor->size <= compressor->limit ? list.count : 0;
    for (uint i = 0; i < count; i++) {
        struct match match = match_get(list, i);
        to = put_sequence(*compressor, runs, to, anchor, match);
        anchor = match.start + match.length;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < runs->count; i++)
        copy_together(*compressor, runs->list[i].to, runs->list[i].from, runs->list[i].length);
}

/* Returns the block's size, or 0 if that is past the limit. */
INLINE uint put_ending(struct compressor compressor)
{
    uint literals = compressor.text.length - compressor.anchor;
    uint to = compressor.size + 1 + rest_bytes(literals);
    if (to + literals > compressor.limit)
        return 0;
    if (get_local_id(0) == 0)
        put_token(compressor.block, compressor.size, literals, 0);
    copy_together(compressor, to, compressor.anchor, literals);
    return to + literals;
}

/*
 * Whether the block can still fit its limit, given that the bytes between the last match and `base`
 * can only become literals.
 */
INLINE bool may_fit(struct compressor compressor, uint base)
{
    return compressor.size + max(base, compressor.anchor) - compressor.anchor <= compressor.limit;
}

kernel void lz4_compress(KERNEL_ARGS, const struct compress_params params)
{
    local struct match_space space;
    local struct scan_space scan;
    local struct long_runs runs;

    struct tile tile = JOB_TILES(params.job)[get_group_id(0)];
    uint length = min(tile.length, CHUNK_BYTES);
    uint room = params.job.output_bytes - min(tile.note, params.job.output_bytes);
    struct compressor compressor = {TILE_TEXT(tile), scratch + params.job.output + tile.note,
                                    min(length - (length >> params.saving_shift), room), 0, 0};
    struct match_rules rules = {COMPRESS_LONGEST, LZ4_FARTHEST,
                                length - min(length, LZ4_LAST_MATCH - 1),
                                length - min(length, LZ4_LAST_LITERALS)};

    match_begin(&space);
    uint base = 0;
    do {
        put_window(&compressor, match_window(&space, compressor.text, base, rules), &scan, &runs);
        base += MATCH_WINDOW;
    } while (base < length && may_fit(compressor, base));
    uint size = put_ending(compressor);
    if (get_local_id(0) == 0)
        ((global uint *)(scratch + params.sizes))[get_group_id(0)] = size;
}
