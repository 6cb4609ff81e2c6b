/*
 * Decodes base64 and hex. Every digit but the first of its group completes one byte, together with
 * the symbol before it. So decoding can start anywhere, given that symbol and how many symbols and
 * pads precede it. decode_count counts those for each tile, and decode_text then decodes all tiles
 * in parallel.
 */
#include "codec/codec_abi.h"

#include "codec/codec.cl"
#include "common/block.cl"
#include "common/scan.cl"

#define LINE_END 0x80U

/* Outside the alphabet: no symbol, but counted with the pads. */
#define INVALID_CHARACTER (LINE_END | DECODE_PAD)

INLINE uint byte_of(uint4 bytes, uint at)
{
    return (at < 4 ? bytes.x : at < 8 ? bytes.y : at < 12 ? bytes.z : bytes.w) >> at % 4 * 8 & 255;
}

INLINE uchar value_of(uint bits, uint letter)
{
    uint small = (letter | 0x20) - 'a';
    if (letter == '\n' || letter == '\r')
        return LINE_END;
    if (letter - '0' < 10)
        return letter - '0' + (bits == HEX_BITS ? 0 : 52);
    if (bits == HEX_BITS)
        return small < 6 ? small + 10 : INVALID_CHARACTER;
    if (small < 26)
        return small + (letter & 0x20 ? 26 : 0);
    return letter == '+' ? 62 : letter == '/' ? 63 : letter == '=' ? DECODE_PAD : INVALID_CHARACTER;
}

/* A byte order mark, and what lies past the end, read as line ends. */
INLINE uint4 load_letters(struct text text, uint flags, uint at)
{
    uint4 letters = text_load(text, at);
    if (!at && flags & TILE_FIRST && (letters.x & 0xffffff) == 0xbfbbef)
        letters.x = (letters.x & 0xff000000) | 0x0a0a0a;
    int keep = (int)text.length - (int)at;
    if (keep < 16)
        letters |= ~first_bytes(keep) & 0x0a0a0a0aU;
    return letters;
}

/* The values and counts of 16 characters. */
struct reading {
    uint4 values;
    uint symbols, pads, last;
};

INLINE struct reading read_letters(local const uchar *values, uint4 letters)
{
    uint words[4] = {0, 0, 0, 0}, last = 0;
#pragma unroll
    for (uint i = 0; i < 16; i++) {
        uint value = values[byte_of(letters, i)];
        words[i / 4] |= value << i % 4 * 8;
        last = value < LINE_END ? value : last;
    }
    uint4 all = (uint4)(words[0], words[1], words[2], words[3]);
    uint4 others = popcount(all & LINE_END * 0x01010101U);
    uint4 pads = popcount(all & DECODE_PAD * 0x01010101U);
    struct reading reading = {all, 16 - others.x - others.y - others.z - others.w,
                              pads.x + pads.y + pads.z + pads.w, last};
    return reading;
}

kernel void decode_count(KERNEL_ARGS, const struct decode_params params)
{
    local struct scan_space space;
    local uchar values[256];
    uint item = get_local_id(0), group = get_group_id(0);
    struct tile tile = JOB_TILES(params.job)[group];
    struct text text = TILE_TEXT(tile);
    values[item] = value_of(params.bits, item);
    barrier(CLK_LOCAL_MEM_FENCE);

    struct decode_tally tally = {0, 0, 0};
    for (uint at = item * 16; at < text.length; at += ROW_BYTES) {
        struct reading reading = read_letters(values, load_letters(text, tile.flags, at));
        tally.symbols += reading.symbols;
        tally.pads += reading.pads;
        if (reading.symbols)
            tally.last = (group * (CHUNK_BYTES / 16) + at / 16 + 1) << 8 | reading.last;
    }
    tally.symbols = scan_group(&space, SCAN_SUM, tally.symbols).all;
    tally.pads = scan_group(&space, SCAN_SUM, tally.pads).all;
    tally.last = scan_group(&space, SCAN_MAX, tally.last).all;
    global struct decode_report *report = (global struct decode_report *)(scratch + params.report);
    if (item == 0 && group < DECODE_TILES)
        report->tiles[group] = tally;
    if (item == 0 && group == 0)
        report->fault = DECODE_NO_FAULT;
}

/* Adds up the tallies of the tiles before this group's. All items call this together. */
INLINE struct decode_tally tally_before(local struct scan_space *space,
                                        global const struct decode_report *report,
                                        struct decode_tally start)
{
    struct decode_tally tally = {0, 0, start.last};
    for (uint i = get_local_id(0); i < min((uint)get_group_id(0), DECODE_TILES);
         i += CODEC_GROUP_SIZE) {
        tally.symbols += report->tiles[i].symbols;
        tally.pads += report->tiles[i].pads;
        tally.last = max(tally.last, report->tiles[i].last);
    }
    tally.symbols = scan_group(space, SCAN_SUM, tally.symbols).all + start.symbols;
    tally.pads = scan_group(space, SCAN_SUM, tally.pads).all;
    tally.last = scan_group(space, SCAN_MAX, tally.last).all & 255;
    return tally;
}

/*
 * Returns the byte that the digit `value` completes. The digit follows `symbols` symbols, of which
 * the last is `last`, and is not the first of its group.
 */
INLINE uchar completed_byte(uint bits, uint symbols, uint last, uint value)
{
    return (uchar)((last << bits | value) >> ((symbols + 1) * bits % 8));
}

/* Puts the bytes in `row` from `to` on. Returns the place of the first bad letter, or 16. */
INLINE uint decode_letters(uint4 values, uint bits, uint symbols, uint last, local uchar *row,
                           uint to)
{
    uint fault = 16;
#pragma unroll
    for (uint i = 0; i < 16; i++) {
        uint value = byte_of(values, i), phase = symbols & (CODEC_DIGITS(bits) - 1);
        if (value < DECODE_PAD && (last != DECODE_PAD || !phase)) {
            if (phase && to < ROW_BYTES)
                row[to] = completed_byte(bits, phase, last, value);
            to += phase != 0;
        } else if (value != LINE_END && (value != DECODE_PAD || phase < 2)) {
            fault = min(fault, i);
        }
        symbols += value < LINE_END;
        last = value < LINE_END ? value : last;
    }
    return fault;
}

/* Stores only the bytes [start, end) of a vector, since its other bytes belong to other rows. */
INLINE void store_part(global uchar *to, local const uint4 *bytes, int start, int end)
{
    if (start <= 0 && end >= 16)
        *(global uint4 *)to = *bytes;
    else
        for (int i = max(start, 0); i < min(end, 16); i++)
            to[i] = ((local const uchar *)bytes)[i];
}

/* The bits of four digits, at the bottom of a word. Their values are ORed into `seen`. */
INLINE uint join_digits(local const uchar *values, uint bits, uint letters, uint *seen)
{
    uint word = 0;
#pragma unroll
    for (uint i = 0; i < 4; i++) {
        uint value = values[letters >> i * 8 & 255];
        word = word << bits | value;
        *seen |= value;
    }
    return word;
}

/* Stores the bytes of the `index`th 16 digits, and returns the OR of their values. */
INLINE uint decode_vector(local const uchar *values, uint bits, uint4 letters, uint index,
                          global uint *to)
{
    uint seen = 0;
    uint a = join_digits(values, bits, letters.x, &seen);
    uint b = join_digits(values, bits, letters.y, &seen);
    uint c = join_digits(values, bits, letters.z, &seen);
    uint d = join_digits(values, bits, letters.w, &seen);
    if (bits == HEX_BITS)
        vstore2((uint2)(swap_bytes(a << 16 | b), swap_bytes(c << 16 | d)), index, to);
    else
        vstore3((uint3)(swap_bytes(a << 8 | b >> 16), swap_bytes(b << 16 | c >> 8),
                        swap_bytes(c << 24 | d)),
                index, to);
    return seen;
}

/* The fast path for a whole tile of nothing but digits, which starts at the start of a group. */
INLINE void decode_plain(local const uchar *values, uint bits, global const uint4 *text,
                         global uint *to)
{
#pragma unroll 4
    for (uint at = get_local_id(0); at < CHUNK_BYTES / 16; at += CODEC_GROUP_SIZE)
        decode_vector(values, bits, text[at], at, to);
}

/*
 * The layout of text whose lines all have one width. It gives every digit's position by arithmetic,
 * so no item need wait for another.
 */
struct line_layout {
    uint lead;   /* bytes of a line end before the first digit */
    uint column; /* of that digit */
    uint width;
    uint gap; /* bytes of each line end */
};

#define WRAPPED_READ_BYTES 24 /* the most bytes that are read to get 16 digits */

INLINE uint place_of(struct line_layout layout, uint digit)
{
    return layout.lead + digit + (layout.column + digit) / layout.width * layout.gap;
}

/*
 * Returns the first item for which `condition` is true, or the group's size if there is none. All
 * items call this together.
 */
INLINE uint first_item(local struct scan_space *space, bool condition)
{
    uint rank = condition ? CODEC_GROUP_SIZE - get_local_id(0) : 0;
    return CODEC_GROUP_SIZE - scan_group(space, SCAN_MAX, rank).all;
}

/* Guesses the layout of a whole tile from its first two line ends. All items call this together. */
INLINE struct line_layout guess_layout(local struct scan_space *space, local const uchar *values,
                                       global const uchar *text)
{
    uint item = get_local_id(0);
    bool ends = item && values[text[item]] == LINE_END && values[text[item - 1]] != LINE_END;
    uint first = first_item(space, ends), second = first_item(space, ends && item > first);
    struct line_layout layout = {0, 0, CHUNK_BYTES, 0};
    if (second < CODEC_GROUP_SIZE) {
        layout.lead = values[text[0]] != LINE_END ? 0 : values[text[1]] != LINE_END ? 1 : 2;
        layout.gap = values[text[first + 1]] != LINE_END ? 1 : 2;
        layout.width = max(second - first - layout.gap, 16U);
        layout.column = sub_sat(layout.width + layout.lead, first);
    }
    return layout;
}

/* Returns 16 of the 20 bytes in `words` and `next`, starting at byte `skip`, which is below 4. */
INLINE uint4 bytes_from(uint4 words, uint next, uint skip)
{
    return convert_uint4(upsample((uint4)(words.yzw, next), words) >> skip * 8);
}

INLINE uint4 load_wrapped(struct line_layout layout, global const uchar *text, uint digit)
{
    uint at = place_of(layout, digit);
    global const uint *from = (global const uint *)text + at / 4;
    uint fifth = from[4];
    uint4 head = bytes_from(vload4(0, from), fifth, at % 4);
    uint next = (uint)(upsample(from[5], fifth) >> at % 4 * 8);
    return splice(head, layout.width - (layout.column + digit) % layout.width,
                  bytes_from(head, next, layout.gap));
}

/*
 * The fast path for a whole tile that holds only line ends and `digits` digits. Its output starts
 * at `output + first`. It guesses the layout, and returns false if the guess was wrong. The guess
 * is right if every position that it names holds a digit, since the tile has no more digits than
 * that. All items call this together.
 */
INLINE bool decode_wrapped(local struct scan_space *space, local const uchar *values, uint bits,
                           global const uchar *text, uint digits, struct decode_tally done,
                           global uchar *output, uint first)
{
    struct line_layout layout = guess_layout(space, values, text);
    uint item = get_local_id(0), phase = done.symbols % CODEC_DIGITS(bits);
    bool fits = digits >= CODEC_GROUP_SIZE && place_of(layout, digits - 1) < CHUNK_BYTES;
    uint origin = first - DECODED_BYTES(bits, phase, 0), head = 0, seen = fits ? 0 : LINE_END;
    while ((phase + head) % CODEC_DIGITS(bits) ||
           (origin + DECODED_BYTES(bits, phase + head, 0)) % 4)
        head++;
    uint vectors = fits ? (digits - head - WRAPPED_READ_BYTES) / 16 : 0;
    global uint *to = (global uint *)(output + (origin + DECODED_BYTES(bits, phase + head, 0)));
#pragma unroll 2
    for (uint i = item; i < vectors; i += CODEC_GROUP_SIZE)
        seen |= decode_vector(values, bits, load_wrapped(layout, text, head + i * 16), i, to);

    uint digit = item < head ? item : item + vectors * 16;
    if (fits && digit < digits) {
        uint value = values[text[place_of(layout, digit)]];
        uint last = digit ? values[text[place_of(layout, digit - 1)]] : done.last;
        seen |= value;
        if ((phase + digit) % CODEC_DIGITS(bits))
            output[origin + DECODED_BYTES(bits, phase + digit, 0)] =
                completed_byte(bits, phase + digit, last, value);
    }
    /* After a wrong guess, these stores must precede the correct ones. */
    barrier(CLK_GLOBAL_MEM_FENCE);
    return scan_group(space, SCAN_MAX, seen).all < LINE_END;
}

/*
 * After a bad character, items may race to store bytes anywhere within bounds. The host discards
 * those.
 */
kernel void decode_text(KERNEL_ARGS, const struct decode_params params)
{
    local struct scan_space space;
    local uint4 row[CODEC_GROUP_SIZE];
    /* `lasts` holds each item's last symbol, indexed by the count of the row's symbols up to it. */
    local uchar values[256], lasts[ROW_BYTES + 1];
    uint item = get_local_id(0), group = get_group_id(0), bits = params.bits;
    global struct decode_report *report = (global struct decode_report *)(scratch + params.report);
    struct tile tile = JOB_TILES(params.job)[group];
    struct text text = TILE_TEXT(tile);
    values[item] = value_of(bits, item);
    struct decode_tally done = tally_before(&space, report, params.start);
    uint skew = params.job.output % 16, limit = params.job.output_bytes + skew;
    global uchar *output = s0 + params.job.output - skew;
    uint made = DECODED_BYTES(bits, params.start.symbols, 0) - skew, fault = DECODE_NO_FAULT;

    struct decode_tally own = report->tiles[min(group, DECODE_TILES - 1)];
    uint first = DECODED_BYTES(bits, done.symbols, done.pads) - made;
    if (text.stored == CHUNK_BYTES && text.length == CHUNK_BYTES && !own.pads && first < limit &&
        limit - first >= CHUNK_BYTES * bits / 8) {
        if (own.symbols == CHUNK_BYTES && done.symbols % CODEC_DIGITS(bits) == 0 &&
            first % 4 == 0) {
            decode_plain(values, bits, (global const uint4 *)text.data,
                         (global uint *)(output + first));
            return;
        }
        if (done.last != DECODE_PAD &&
            decode_wrapped(&space, values, bits, text.data, own.symbols, done, output, first))
            return;
    }

    uint4 letters = load_letters(text, tile.flags, item * 16);
    for (uint at = item * 16, rows = (text.length + ROW_BYTES - 1) / ROW_BYTES; rows; rows--) {
        struct reading reading = read_letters(values, letters);
        letters = load_letters(text, tile.flags, at + ROW_BYTES);
        struct scanned scanned = scan_group(&space, SCAN_SUM, reading.pads << 16 | reading.symbols);
        uint before = scanned.before & 0xffff, all = scanned.all & 0xffff;
        if (reading.symbols)
            lasts[before + reading.symbols] = (uchar)reading.last;
        barrier(CLK_LOCAL_MEM_FENCE);

        uint start = DECODED_BYTES(bits, done.symbols, done.pads) - made, origin = start & ~15U;
        uint to = DECODED_BYTES(bits, done.symbols + before, done.pads + (scanned.before >> 16));
        uint bad = decode_letters(reading.values, bits, done.symbols + before,
                                  before ? lasts[before] : done.last, (local uchar *)row,
                                  to - made - origin);
        fault = bad < 16 ? min(fault, group * CHUNK_BYTES + at + bad) : fault;
        done.symbols += all;
        done.pads += scanned.all >> 16;
        done.last = all ? lasts[all] : done.last;
        barrier(CLK_LOCAL_MEM_FENCE);

        uint end = DECODED_BYTES(bits, done.symbols, done.pads) - made, place = origin + item * 16;
        end = min(end, limit);
        if (place < end)
            store_part(output + place, row + item, (int)(max(start, skew) - place),
                       (int)(end - place));
        at += ROW_BYTES;
    }
    if (fault != DECODE_NO_FAULT)
        atomic_min(&report->fault, fault);
}
