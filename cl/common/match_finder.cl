/*
 * Finds the repeats in a tile, for formats of the LZ77 family. A work-group of MATCH_ITEMS goes
 * through the tile in windows, of which each item parses one segment. The result depends only on
 * the bytes, never on timing.
 *
 * Call match_begin(), then match_window() for each window in order; all items call both together.
 */

#define MATCH_ITEMS 256U

/* An odd number of words when stored as ushorts, so items use different banks. */
#define MATCH_SEGMENT 26U

#define MATCH_WINDOW (MATCH_ITEMS * MATCH_SEGMENT)
#ifndef MATCH_SHORTEST
#define MATCH_SHORTEST 4U
#endif
#define MATCH_HASH_BITS 12
#define MATCH_LENGTH_BITS 11
#define MATCH_COVERED 0xffffU

struct match_rules {
    uint longest; /* under 1 << MATCH_LENGTH_BITS */
    uint farthest;
    uint start_limit; /* matches start before this */
    uint end_limit;   /* and hold only bytes before this */
};

struct match {
    uint start, length, distance;
};

struct match_space {
    uint table[1 << MATCH_HASH_BITS]; /* the hash table; holds values of match_entry() */
    /* The distance to a candidate for each position, or 0. Parsing leaves its matches here. */
    ushort slots[MATCH_WINDOW];
    /*
     * For each segment, relative to the window: where its parse ends, and where the parse of the
     * earlier segments hands over to it. A start is MATCH_COVERED if an earlier match covers the
     * whole segment.
     */
    ushort ends[MATCH_ITEMS], starts[MATCH_ITEMS];
    uint reached; /* where the parse of the windows so far ends */
};

/* An item's matches, in order. They overlap no other item's. */
struct match_list {
    local ushort *slots;
    uint origin; /* the start of the item's segment */
    uint count;
    /*
     * The item's part of the tile: its matches and the literals around them. The parts leave no
     * gap.
     */
    uint start, end;
};

INLINE struct match match_get(struct match_list list, uint index)
{
    uint place = list.slots[2 * index];
    struct match match = {list.origin + (place >> MATCH_LENGTH_BITS),
                          place & ((1U << MATCH_LENGTH_BITS) - 1), list.slots[2 * index + 1]};
    return match;
}

/*
 * A match is stored in two slots and covers at least four, so it overwrites no candidate that is
 * still needed.
 */
INLINE void match_append(struct match_list *list, struct match match)
{
    list->slots[2 * list->count] = (match.start - list->origin) << MATCH_LENGTH_BITS | match.length;
    list->slots[2 * list->count + 1] = match.distance;
    list->count++;
}

/* Loads eight bytes at any alignment, with zeros past the stored bytes. */
INLINE ulong match_load(struct text text, uint at)
{
    if (at + 12 <= text.stored) {
        global const uint *words = (global const uint *)text.data + at / 4;
        uint shift = at % 4 * 8, middle = words[1];
        return upsample((uint)(upsample(words[2], middle) >> shift),
                        (uint)(upsample(middle, words[0]) >> shift));
    }
    ulong bytes = 0;
    for (uint i = at; i < min(at + 8, text.stored); i++)
        bytes |= (ulong)text.data[i] << (i - at) * 8;
    return bytes;
}

/* Hashes the five bytes at `at`. */
INLINE uint match_hash(struct text text, uint at)
{
    ulong bytes = match_load(text, at);
    return (uint)bytes * 2654435761U + ((uint)(bytes >> 32) & 0xff) * 2246822519U;
}

/*
 * Makes an entry of the hash table. Positions are inserted MATCH_ITEMS at a time with atomic_max(),
 * and the encoding makes the first position of the latest step win, so the other positions of that
 * step can match against it. The low half holds more bits of the hash, which spares the parser most
 * false candidates.
 */
INLINE uint match_entry(uint at, uint hash)
{
    return (at ^ (MATCH_ITEMS - 1)) << 16 | (hash >> (16 - MATCH_HASH_BITS) & 0xffff);
}

INLINE uint match_distance(uint entry, uint at, uint hash, struct match_rules rules)
{
    uint source = entry >> 16 ^ (MATCH_ITEMS - 1);
    bool alike = (ushort)entry == (ushort)match_entry(at, hash);
    return alike && source < at && at - source <= rules.farthest ? at - source : 0;
}

INLINE void match_find_candidates(local struct match_space *space, struct text text, uint base,
                                  struct match_rules rules)
{
    uint item = get_local_id(0), size = min(text.length - base, MATCH_WINDOW);
    uint next_hash = match_hash(text, base + item);
    uint step = 0;
    do {
        uint at = base + step + item, hash = next_hash;
        next_hash = match_hash(text, at + MATCH_ITEMS);
        local uint *bucket = &space->table[hash >> (32 - MATCH_HASH_BITS)];
        uint far = match_distance(*bucket, at, hash, rules);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (at < rules.start_limit)
            atomic_max(bucket, match_entry(at, hash));
        barrier(CLK_LOCAL_MEM_FENCE);
        uint near = match_distance(*bucket, at, hash, rules);
        space->slots[step + item] = near ? near : far;
        step += MATCH_ITEMS;
    } while (step < size);
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE struct match match_measure(struct text text, uint at, uint distance,
                                  struct match_rules rules)
{
    uint most = min(rules.longest, rules.end_limit - at), length = 0;
    while (length < most) {
        ulong differing = match_load(text, at + length) ^ match_load(text, at + length - distance);
        if (differing) {
            length += (63 - (uint)clz(differing & -differing)) / 8;
            break;
        }
        length += 8;
    }
    struct match match = {at, min(length, most), distance};
    return match;
}

/* Extends a match backwards over equal bytes, but not before `earliest`. */
INLINE struct match match_widen(struct text text, struct match match, uint earliest,
                                struct match_rules rules)
{
    while (match.start > max(earliest, match.distance) && match.length < rules.longest &&
           text_byte(text, match.start - 1) == text_byte(text, match.start - 1 - match.distance)) {
        match.start--;
        match.length++;
    }
    return match;
}

/*
 * Parses the item's segment greedily, as if a match had ended at its start. Returns where the parse
 * ends.
 */
INLINE uint match_parse(struct match_list *list, struct text text, struct match_rules rules)
{
    uint end = min(list->origin + MATCH_SEGMENT, rules.start_limit);
    uint at = list->origin, covered = at;
    while (at < end) {
        /* A loop of its own, so that neighbouring items measure their matches at the same time. */
        while (at + 1 < end && !list->slots[at - list->origin])
            at++;
        uint distance = list->slots[at - list->origin];
        if (!distance)
            break;
        struct match match = match_measure(text, at, distance, rules);
        if (match.length < MATCH_SHORTEST) {
            at++;
            continue;
        }
        match_append(list, match_widen(text, match, covered, rules));
        at = covered = at + match.length;
    }
    return max(covered, list->origin + MATCH_SEGMENT);
}

/*
 * Run by one item. Chains the parses together: each continues in the segment in which the previous
 * one ended.
 */
INLINE void match_join(local struct match_space *space, uint base, uint length)
{
    uint at = space->reached - base;
    for (; at < min(length - base, MATCH_WINDOW); at = space->ends[at / MATCH_SEGMENT])
        space->starts[at / MATCH_SEGMENT] = at;
    space->reached = base + at;
}

/* Cuts off all that lies before `start`, which is within the segment. */
INLINE struct match_list match_trim(struct match_list list, uint start, struct match_rules rules)
{
    struct match_list kept = {list.slots, list.origin, 0};
    for (uint i = 0; i < list.count; i++) {
        struct match match = match_get(list, i);
        uint end = match.start + match.length;
        match.start = max(match.start, start);
        match.length = end - match.start;
        if (match.start + MATCH_SHORTEST <= end && match.start < rules.start_limit)
            match_append(&kept, match);
    }
    return kept;
}

INLINE void match_begin(local struct match_space *space)
{
    for (uint i = get_local_id(0); i < 1 << MATCH_HASH_BITS; i += MATCH_ITEMS)
        space->table[i] = 0;
    if (get_local_id(0) == 0)
        space->reached = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

/*
 * `base` is a multiple of MATCH_WINDOW below the text's length. The matches start in the window,
 * and may end beyond it. The list lasts until the next call.
 */
INLINE struct match_list match_window(local struct match_space *space, struct text text, uint base,
                                      struct match_rules rules)
{
    uint item = get_local_id(0);
    match_find_candidates(space, text, base, rules);

    struct match_list list = {space->slots + item * MATCH_SEGMENT, base + item * MATCH_SEGMENT, 0};
    space->ends[item] = match_parse(&list, text, rules) - base;
    space->starts[item] = MATCH_COVERED;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        match_join(space, base, text.length);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (space->starts[item] == MATCH_COVERED)
        list.count = 0;
    list = match_trim(list, base + space->starts[item], rules);
    list.end = min(base + space->ends[item], text.length);
    list.start = min(base + space->starts[item], list.end);
    return list;
}
