/*
 * Decompresses pieces of Deflate. A whole work-group works on each piece, and needs no index.
 *
 * A block is read in *windows*, of which each item has one *segment*. An item guesses that a token
 * starts at the start of its segment, and reads the segment again whenever the item before it ends
 * elsewhere. Huffman codes soon synchronize, so a few tries usually put all items right; at worst
 * each try fixes one item.
 *
 * The output, called the contents, is made in *rounds*. Items mark where their tokens start. Each
 * byte then gets a link to its source, and follows links until it reaches a literal or a byte of an
 * earlier round.
 */
#include "deflate/deflate_abi.h"

#include "common/links.cl"
#include "common/pieces.cl"
#include "common/scan.cl"
#include "deflate/deflate_core.h"
#include "deflate/deflate_read.cl"

#define SEGMENT_WORDS 5U /* odd, so items use different banks */
#define SEGMENT (SEGMENT_WORDS * 32)
#define WINDOW_WORDS (HEADER_MOST_BITS / 32 + DEFLATE_GROUP_SIZE * SEGMENT_WORDS + 5)

/* Flags that are added to the bit position at which an item leaves its segment. */
#define EXIT_END 0x40000000U /* the block ends there */
#define EXIT_DAMAGED 0x80000000U
#define EXIT_FLAGS (EXIT_END | EXIT_DAMAGED)

#define VERDICTS (2 * DEFLATE_GROUP_SIZE)

struct decompress_space {
    uint words[WINDOW_WORDS];
    struct block_codes codes;
    struct block_header header;
    uint exits[DEFLATE_GROUP_SIZE];
    uint verdict;        /* see synchronize_segments() */
    ushort marks[ROUND]; /* the value of the token that starts there, or 0 */
    int links[ROUND];    /* an offset in the contents, or ~ a literal's value */
    uint too_far;        /* set if a match refers to bytes before the contents */
    struct scan_space scan;
};

struct decompressor {
    struct pieces piece;
    global uchar *contents;
    uint length;
    uint at;   /* bits of the piece that are read */
    uint done; /* bytes of the contents */
    uint blocks, tries;
    bool in_block, damaged;
};

/* An item's tokens: where they start and end in the window, and the bytes that they give. */
struct segment {
    uint entry, exit, bytes;
};

INLINE void load_window(local uint *words, struct pieces piece, uint base)
{
#pragma unroll 2
    for (uint i = get_local_id(0); i < WINDOW_WORDS; i += DEFLATE_GROUP_SIZE)
        words[i] = pieces_word(piece, base + 4 * i);
}

INLINE bool has_codes(struct block_header header)
{
    return header.type == DEFLATE_FIXED || header.type == DEFLATE_DYNAMIC;
}

/*
 * Reads a block's header and builds its tables, if a block starts here. Inside a block, the
 * result's `end` is just the position of the next token.
 */
INLINE struct block_header enter_window(local struct decompress_space *space, struct decompressor d)
{
    local struct block_codes *codes = &space->codes;
    if (get_local_id(0) == 0) {
        if (d.in_block)
            space->header.end = d.at % 8;
        else
            space->header = read_header(codes, space->words, d.at % 8);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    struct block_header header = space->header;
    bool fresh = !d.in_block && has_codes(header);
    if (fresh) {
        codebook_fill(&codes->literals, codes->widths, DEFLATE_FIRST_DISTANCE, WHOLE_GROUP);
        codebook_fill(&codes->distances, codes->widths + DEFLATE_FIRST_DISTANCE,
                      DEFLATE_DISTANCE_SYMBOLS, WHOLE_GROUP);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (fresh && !(codebook_is_valid(&codes->literals) && codebook_is_valid(&codes->distances))) {
        header.type = BLOCK_DAMAGED;
    } else if (fresh) {
        table_fill(codes->literal_table, LITERAL_TABLE_BITS, &codes->literals);
        table_fill(codes->distance_table, DISTANCE_TABLE_BITS, &codes->distances);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return header;
}

/*
 * Reads tokens from bit `entry` until one ends at or after `end`. No token may start at `limit` or
 * later.
 */
INLINE struct segment read_segment(local const struct decompress_space *space, uint entry, uint end,
                                   uint limit)
{
    struct segment segment = {entry, entry, 0};
    while (segment.exit < min(end, limit)) {
        struct token token = read_token(&space->codes, space->words, segment.exit);
        segment.exit = token.next;
        segment.bytes += token.length;
        if (!token.length)
            segment.exit |= token.value == DEFLATE_END ? EXIT_END : EXIT_DAMAGED;
    }
    if (segment.exit < end)
        segment.exit |= EXIT_DAMAGED;
    return segment;
}

/*
 * Finds the true tokens from `start` on, and returns the last item that has any. After each try,
 * space->verdict names the first item that either must try again or is the last, and says which.
 * Values from later tries are greater, so atomic_max() needs no reset between tries.
 */
INLINE uint synchronize_segments(local struct decompress_space *space, struct decompressor *d,
                                 uint start, uint limit, struct segment *segment)
{
    uint item = get_local_id(0), entry = start + item * SEGMENT, end = entry + SEGMENT, first;
    bool again = true;
    do {
        if (again) {
            *segment = read_segment(space, entry, end, limit);
            space->exits[item] = segment->exit;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        entry = item ? space->exits[item - 1] : start;
        again = entry != segment->entry && !(entry & EXIT_FLAGS);
        d->tries++;
        if (again || segment->exit & EXIT_FLAGS || item == DEFLATE_GROUP_SIZE - 1)
            atomic_max(&space->verdict, d->tries * VERDICTS - 2 * item - !again);
        barrier(CLK_LOCAL_MEM_FENCE);
        first = d->tries * VERDICTS - space->verdict;
    } while (first % 2 == 0);
    return first / 2;
}

/* An item's next token, and the bytes of the contents that its tokens have yet to give. */
struct cursor {
    uint at;
    uint start, end;
};

/* A match that goes on past the round is marked again in the next. */
INLINE void mark_tokens(local struct decompress_space *space, struct cursor *cursor, uint first,
                        uint end)
{
    while (cursor->start < min(cursor->end, end)) {
        struct token token = read_token(&space->codes, space->words, cursor->at);
        if (token.value < TOKEN_LITERAL && token.value > cursor->start) {
            atomic_or(&space->too_far, 1);
            token.value = TOKEN_LITERAL;
        }
        space->marks[max(cursor->start, first) - first] = token.value;
        if (cursor->start + token.length > end)
            break;
        cursor->start += token.length;
        cursor->at = token.next;
    }
}

/* All items call this together. It clears the marks. */
INLINE void make_links(local struct decompress_space *space, uint first)
{
    uint place = get_local_id(0) * ITEM_BYTES, latest = 0;
#pragma unroll
    for (uint i = place; i < place + ITEM_BYTES; i++)
        latest = space->marks[i] ? i << 16 | space->marks[i] : latest;
    latest = scan_group(&space->scan, SCAN_MAX, latest).before;
#pragma unroll 1
    for (uint i = place; i < place + ITEM_BYTES; i++) {
        latest = space->marks[i] ? i << 16 | space->marks[i] : latest;
        space->marks[i] = 0;
        uint start = latest >> 16, value = latest & 0xffff, within = i - start;
        /* A match that overlaps its source repeats it. */
        if (value && within >= value)
            within %= value;
        space->links[i] = value < TOKEN_LITERAL ? first + start - value + within : ~(value & 0xff);
    }
}

/* Loops with barriers run at least once, or PoCL would copy all the code after them. */
INLINE void make_contents(local struct decompress_space *space, struct decompressor d,
                          struct cursor cursor, uint end)
{
    uint first = d.done;
    do {
        mark_tokens(space, &cursor, first, min(first + ROUND, end));
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        make_links(space, first);
        barrier(CLK_LOCAL_MEM_FENCE);
        follow_links(space->links, d.contents, first, end);
        first += ROUND;
    } while (first < end);
}

INLINE void copy_stored(struct decompressor *d, uint length)
{
    uint from = d->at / 8;
    d->at += 8 * length;
    d->damaged |= from + length > d->piece.bytes || length > d->length - d->done;
    if (d->damaged)
        return;
#pragma unroll 4
    for (uint i = get_local_id(0); i < length; i += DEFLATE_GROUP_SIZE)
        d->contents[d->done + i] = *pieces_place(d->piece, from + i);
    d->done += length;
}

/* Goes to the end of a block or of a window, whichever is nearer. */
INLINE void decompress_window(local struct decompress_space *space, struct decompressor *d)
{
    uint base = d->at / 8;
    load_window(space->words, d->piece, base);
    barrier(CLK_LOCAL_MEM_FENCE);
    struct block_header header = enter_window(space, *d);
    d->blocks += !d->in_block;

    struct segment segment;
    uint limit = has_codes(header) ? 8 * (d->piece.bytes - base) : 0;
    uint last = synchronize_segments(space, d, header.end, limit, &segment);
    uint exit = header.type == DEFLATE_STORED ? header.end | EXIT_END : space->exits[last];
    uint bytes = get_local_id(0) <= last ? segment.bytes : 0;
    struct scanned sizes = scan_group(&space->scan, SCAN_SUM, bytes);
    d->damaged = exit & EXIT_DAMAGED || sizes.all > d->length - d->done;

    uint start = d->done + sizes.before, end = d->done + (d->damaged ? 0 : sizes.all);
    make_contents(space, *d, (struct cursor){segment.entry, start, start + bytes}, end);
    d->done = end;
    d->at = 8 * base + (exit & ~EXIT_FLAGS);
    d->in_block = !(exit & EXIT_END);
    d->damaged |= space->too_far || d->blocks > DEFLATE_MOST_BLOCKS;
    if (header.type == DEFLATE_STORED)
        copy_stored(d, header.stored);
}

kernel void deflate_decompress(KERNEL_ARGS, const struct decompress_params params)
{
    local struct decompress_space space;

    global struct decompress_task *task =
        (global struct decompress_task *)(scratch + params.tasks) + get_group_id(0);
    struct decompressor d = {.piece = PIECES(*task),
                             .contents = SLAB(task->slabs >> 16) + task->to,
                             .length = min(task->length, CHUNK_BYTES)};
    if (d.piece.bytes > DEFLATE_MOST_BYTES)
        d.piece.bytes = 0;
    for (uint i = get_local_id(0); i < ROUND; i += DEFLATE_GROUP_SIZE)
        space.marks[i] = 0;
    if (get_local_id(0) == 0)
        space.verdict = space.too_far = 0;

    do
        decompress_window(&space, &d);
    while (!d.damaged && d.at < 8 * d.piece.bytes);
    if (get_local_id(0) == 0 && !d.damaged && !d.in_block && d.at == 8 * d.piece.bytes &&
        d.done == task->length)
        task->failed = 0;
}
