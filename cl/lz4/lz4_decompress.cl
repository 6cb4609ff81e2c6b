/*
 * Decompresses LZ4 blocks. A whole work-group works on each block, and needs no index.
 *
 * The block is read in *windows*, of which each item has one *segment*. An item does not know where
 * the first token in its segment is. So it treats every byte as a token, and records where a parse
 * that entered the segment there would leave it. The true parse can then be followed in hops, after
 * which the items list the sequences of their segments.
 *
 * The output, called the contents, is made in *rounds*. Each byte gets a link to its source, and
 * follows links until it reaches a literal or a byte of an earlier round.
 */
#include "lz4/lz4_abi.h"

#include "common/pieces.cl"
#include "common/scan.cl"
#include "lz4/lz4_core.h"

/* An odd number of words when stored as ushorts, so items use different banks. */
#define SEGMENT 18U

#define WINDOW (LZ4_GROUP_SIZE * SEGMENT)
#define SEQUENCES (WINDOW / 3) /* in a window at most: each has a token and a distance */
#define FIRST_STEP 1024U       /* of a binary search through the sequences */
#define LOADS 6U               /* loads that an item has in flight at once; divides SEGMENT */

/*
 * A *stretch* is a run of segments. The parse crosses it in one hop if it enters at one of the
 * first STRETCH_ENTRY_POINTS bytes, whose exits are worked out in parallel.
 */
#define STRETCHES 16U
#define STRETCH (WINDOW / STRETCHES)
#define STRETCH_ENTRY_POINTS (LZ4_GROUP_SIZE / STRETCHES)

#define ITEM_BYTES 4U /* that each item makes in a round */
#define ROUND (LZ4_GROUP_SIZE * ITEM_BYTES)

/*
 * To find the sequence that a byte belongs to, the contents are indexed one *span* at a time. Each
 * item indexes one *bucket* of the span.
 */
#define BUCKET 32U
#define SPAN (LZ4_GROUP_SIZE * BUCKET)

#define SOURCE_BITS 13 /* enough for WINDOW plus the longest count of literals after it */

/*
 * The work-group's local memory. Positions in the block count from the window's start, and the
 * value WINDOW means none, or any beyond the window.
 */
struct decompress_space {
    uchar bytes[WINDOW];
    union {
        ushort exits[WINDOW]; /* where a parse that starts at this byte leaves its segment */
        struct {
            /*
             * The sequence at a bucket's first byte, and a bit for each byte where a later one
             * starts.
             */
            uint2 buckets[LZ4_GROUP_SIZE];
            int links[ROUND]; /* an offset in the contents, or ~offset of a literal in the window */
        };
    };
    ushort stretch_exits[STRETCHES * STRETCH_ENTRY_POINTS];
    ushort stretch_entries[STRETCHES];
    ushort entries[LZ4_GROUP_SIZE];
    /*
     * x is the sequence's start in the contents << SOURCE_BITS | the position of its literals. y is
     * the count of literals << 16 | the distance, which is 0 if only literals are wanted.
     */
    uint2 sequences[SEQUENCES];
    uint advance; /* to the first token after the window */
    uint damaged;
    struct scan_space scan;
};

struct decompressor {
    struct pieces block;
    global uchar *contents;
    uint length;
    uint base, size; /* of the window */
    uint done;       /* bytes of the contents */
};

struct sequence {
    uint source, literals;
    uint match_length;
    uint next;
};

/* Returns the byte at `at` from the window's start, even past the window, and 0 past the block. */
INLINE uint window_byte(local struct decompress_space *space, struct decompressor d, uint at)
{
    if (at < d.size)
        return space->bytes[at];
    return at < d.block.bytes - d.base ? *pieces_place(d.block, d.base + at) : 0;
}

/* Adds a count's extension bytes to it. Gives up once the count is more than a chunk. */
INLINE uint read_count(local struct decompress_space *space, struct decompressor d, uint count,
                       uint *at)
{
    for (bool more = count == LZ4_TOKEN_MORE; more && count <= CHUNK_BYTES;) {
        uint byte = window_byte(space, d, (*at)++);
        count += byte;
        more = byte == LZ4_BYTE_MORE;
    }
    return count;
}

INLINE struct sequence read_sequence(local struct decompress_space *space, struct decompressor d,
                                     uint at)
{
    struct sequence sequence;
    uint token = space->bytes[at++];
    sequence.literals = read_count(space, d, token >> 4, &at);
    sequence.source = at;
    at += sequence.literals + 2;
    sequence.match_length = read_count(space, d, token & 15, &at) + LZ4_SHORTEST;
    sequence.next = at;
    return sequence;
}

INLINE uint segment_end(struct decompressor d)
{
    return min(((uint)get_local_id(0) + 1) * SEGMENT, d.size);
}

INLINE void load_window(local struct decompress_space *space, struct decompressor d)
{
#pragma unroll 1
    for (uint at = get_local_id(0); at < d.size; at += LOADS * LZ4_GROUP_SIZE) {
        uchar bytes[LOADS];
#pragma unroll
        for (uint i = 0; i < LOADS; i++)
            bytes[i] = *pieces_place(d.block, d.base + min(at + i * LZ4_GROUP_SIZE, d.size - 1));
#pragma unroll
        for (uint i = 0; i < LOADS; i++)
            space->bytes[at + i * LZ4_GROUP_SIZE] = bytes[i];
    }
}

INLINE void find_exits(local struct decompress_space *space, struct decompressor d)
{
    uint start = get_local_id(0) * SEGMENT, end = segment_end(d);
    for (uint at = end; at > start; at--) {
        uint next = read_sequence(space, d, at - 1).next;
        space->exits[at - 1] = next < end ? space->exits[next] : min(next, WINDOW);
    }
}

INLINE uint stretch_end(uint stretch, uint size)
{
    return min((stretch + 1) * STRETCH, size);
}

INLINE uint leave_stretch(local struct decompress_space *space, uint stretch, uint at, uint size)
{
    while (at < stretch_end(stretch, size))
        at = space->exits[at];
    return at;
}

INLINE void enter_stretches(local struct decompress_space *space, uint size)
{
    for (uint at = 0; at < size;) {
        uint stretch = at / STRETCH, entry_point = at % STRETCH;
        space->stretch_entries[stretch] = at;
        if (entry_point < STRETCH_ENTRY_POINTS)
            at = space->stretch_exits[stretch * STRETCH_ENTRY_POINTS + entry_point];
        at = leave_stretch(space, stretch, at, size);
    }
}

INLINE void enter_segments(local struct decompress_space *space, uint stretch, uint size)
{
    uint at = space->stretch_entries[stretch];
    for (; at < stretch_end(stretch, size); at = space->exits[at])
        space->entries[at / SEGMENT] = at;
}

/* Leaves in `entries` the first true token of each segment. */
INLINE void find_entries(local struct decompress_space *space, uint size)
{
    uint item = get_local_id(0), stretch = item / STRETCH_ENTRY_POINTS;
    space->stretch_exits[item] =
        leave_stretch(space, stretch, stretch * STRETCH + item % STRETCH_ENTRY_POINTS, size);
    space->entries[item] = WINDOW;
    if (item < STRETCHES)
        space->stretch_entries[item] = WINDOW;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        enter_stretches(space, size);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < STRETCHES)
        enter_segments(space, item, size);
    barrier(CLK_LOCAL_MEM_FENCE);
}

/*
 * Records a sequence that starts at `start` in the contents, and returns false if it is invalid.
 * Only the part that lies within the wanted length is checked.
 */
INLINE bool list_sequence(local struct decompress_space *space, struct decompressor d, uint index,
                          uint start, struct sequence sequence)
{
    space->sequences[index] = (uint2)(min(start, d.length) << SOURCE_BITS | sequence.source, 0);
    if (start >= d.length)
        return true;
    uint wanted = d.length - start, left = d.block.bytes - d.base;
    if (sequence.literals >= wanted)
        return sequence.literals <= CHUNK_BYTES && sequence.source + wanted <= left;

    uint at = sequence.source + sequence.literals;
    uint distance = window_byte(space, d, at) | window_byte(space, d, at + 1) << 8;
    space->sequences[index].y = sequence.literals << 16 | distance;
    return sequence.next <= left && sequence.match_length <= CHUNK_BYTES && distance != 0 &&
           distance <= start + sequence.literals;
}

/* Returns how many sequences the window has, and the bytes of their contents. */
INLINE uint2 list_sequences(local struct decompress_space *space, struct decompressor d)
{
    uint entry = space->entries[get_local_id(0)], end = segment_end(d), count = 0, bytes = 0;
    for (uint at = entry; at < end; count++) {
        struct sequence sequence = read_sequence(space, d, at);
        bytes += sequence.literals + sequence.match_length;
        at = sequence.next;
        if (at >= d.size)
            space->advance = at;
    }
    struct scanned counts = scan_group(&space->scan, SCAN_SUM, count);
    struct scanned sizes = scan_group(&space->scan, SCAN_SUM, bytes);

    uint start = d.done + sizes.before;
    for (uint at = entry, i = 0; i < count; i++) {
        struct sequence sequence = read_sequence(space, d, at);
        if (!list_sequence(space, d, counts.before + i, start, sequence))
            atomic_or(&space->damaged, 1);
        start += sequence.literals + sequence.match_length;
        at = sequence.next;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return (uint2)(counts.all, sizes.all);
}

INLINE uint start_of(local struct decompress_space *space, uint index)
{
    return space->sequences[index].x >> SOURCE_BITS;
}

/* Indexes the item's bucket, which starts at `at` in the contents. */
INLINE void index_bucket(local struct decompress_space *space, uint count, uint at, uint end)
{
    uint index = 0, starts = 0;
#pragma unroll
    for (uint step = FIRST_STEP; step; step /= 2) {
        uint further = min(index + step, count - 1);
        index = start_of(space, further) <= at ? further : index;
    }
    end = min(end, at + BUCKET);
    for (uint next = index + 1; next < count && start_of(space, next) < end; next++)
        starts |= 1U << (start_of(space, next) - at);
    space->buckets[get_local_id(0)] = (uint2)(index, starts);
}

/*
 * Returns the link for the byte at `at` in the contents. `place` is the same byte's offset within
 * the span.
 */
INLINE int find_link(local struct decompress_space *space, uint place, uint at)
{
    uint2 bucket = space->buckets[place / BUCKET];
    uint2 sequence =
        space->sequences[bucket.x + popcount(bucket.y << (BUCKET - 1 - place % BUCKET))];
    uint within = at - (sequence.x >> SOURCE_BITS), distance = sequence.y & 0xffff;
    int matched = distance ? (int)(within - (sequence.y >> 16)) : -1;
    /* A match that overlaps its source repeats it. */
    if (matched >= (int)distance)
        distance *= (uint)matched / distance + 1;
    return matched < 0 ? ~(int)(within + (sequence.x & ((1U << SOURCE_BITS) - 1))) : at - distance;
}

/*
 * Links always lead backwards, so the loop ends. An item loads all its bytes at once, so that the
 * latencies overlap.
 */
INLINE void follow_links(local struct decompress_space *space, struct decompressor d,
                         int links[ITEM_BYTES], int first, uint end)
{
#pragma unroll
    for (uint i = 0; i < ITEM_BYTES; i++)
        while (links[i] >= first)
            links[i] = space->links[links[i] - first];
    uchar bytes[ITEM_BYTES];
#pragma unroll
    for (uint i = 0; i < ITEM_BYTES; i++)
        bytes[i] = links[i] >= 0 ? d.contents[(uint)links[i]] : 0;
#pragma unroll
    for (uint i = 0; i < ITEM_BYTES; i++) {
        uint at = first + i * LZ4_GROUP_SIZE + get_local_id(0);
        uint literal = links[i] < 0 ? window_byte(space, d, ~links[i]) : 0;
        if (at < end)
            d.contents[at] = bytes[i] | literal;
    }
}

/* Makes the contents from `origin` up to `end`, which is at most a span further. */
INLINE void make_span(local struct decompress_space *space, struct decompressor d, uint origin,
                      uint end)
{
    uint first = origin;
    do {
        int links[ITEM_BYTES];
#pragma unroll
        for (uint i = 0; i < ITEM_BYTES; i++) {
            uint place = i * LZ4_GROUP_SIZE + get_local_id(0), at = first + place;
            space->links[place] = links[i] = at < end ? find_link(space, at - origin, at) : -1;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        follow_links(space, d, links, first, end);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        first += ROUND;
    } while (first < end);
}

/* Makes the contents up to `end`, from `count` listed sequences. */
INLINE void make_contents(local struct decompress_space *space, struct decompressor d, uint count,
                          uint end)
{
    uint origin = d.done;
    do {
        uint at = origin + get_local_id(0) * BUCKET;
        if (at < end)
            index_bucket(space, count, at, end);
        barrier(CLK_LOCAL_MEM_FENCE);
        make_span(space, d, origin, min(origin + SPAN, end));
        origin += SPAN;
    } while (origin < end);
}

kernel void lz4_decompress(KERNEL_ARGS, const struct decompress_params params)
{
    local struct decompress_space space;

    global struct decompress_task *task =
        (global struct decompress_task *)(scratch + params.tasks) + get_group_id(0);
    struct decompressor d = {.block = PIECES(*task),
                             .contents = SLAB(task->slabs >> 16) + task->to,
                             .length = min(task->length, CHUNK_BYTES)};
    if (get_local_id(0) == 0)
        space.damaged = space.advance = 0;

    /* Loops with barriers run at least once, or PoCL would copy all the code after them. */
    do {
        d.size = min(d.block.bytes - d.base, WINDOW);
        load_window(&space, d);
        barrier(CLK_LOCAL_MEM_FENCE);
        find_exits(&space, d);
        barrier(CLK_LOCAL_MEM_FENCE);
        find_entries(&space, d.size);
        uint2 listed = list_sequences(&space, d);

        uint end = space.damaged ? d.done : min(d.done + listed.y, d.length);
        make_contents(&space, d, listed.x, end);
        d.done = end;
        d.base = space.damaged ? d.block.bytes : d.base + space.advance;
    } while (d.done < d.length && d.base < d.block.bytes);
    if (get_local_id(0) == 0 && d.done == task->length)
        task->failed = 0;
}
