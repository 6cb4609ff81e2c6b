/* Base64 and hex. They differ only in the bits that a digit holds, and in their digits. */
#include "block.cl"
#include "scan.cl"

#define ROW_BYTES (CODEC_GROUP_SIZE * 16) /* a group loads or stores this much at once */

INLINE uint byte_of(uint4 bytes, uint at)
{
    return (at < 4 ? bytes.x : at < 8 ? bytes.y : at < 12 ? bytes.z : bytes.w) >> at % 4 * 8 & 255;
}

/* A mask of that many bytes; they may be fewer than 0, or more than 16. */
INLINE uint4 first_bytes(int count)
{
    return (uint4)(keep_bytes(~0U, count), keep_bytes(~0U, count - 4), keep_bytes(~0U, count - 8),
                   keep_bytes(~0U, count - 12));
}

/* Encoding */

#define SOURCE_VECTORS (ENCODE_SPAN * 6 / 8 / 16 + 2)

INLINE uchar digit_for(uint bits, uint value)
{
    if (bits == HEX_BITS)
        return value < 10 ? '0' + value : 'A' + value - 10;
    if (value < 52)
        return value < 26 ? 'A' + value : 'a' + value - 26;
    return value < 62 ? '0' + value - 52 : value == 62 ? '+' : '/';
}

INLINE uint breaks_before(uint at, uint first_break, uint line_bytes)
{
    return at > first_break ? (at - first_break - 1) / line_bytes + 1 : 0;
}

/* The bits of `high` and `low` as one, from `shift` on. */
INLINE uint bits_from(uint high, uint low, uint shift)
{
    return (uint)(upsample(high, low) << shift >> 32);
}

/* Four digits, from the top of a word. */
INLINE uint spell_word(local const uchar *digits, uint bits, uint word)
{
    uint letters = 0;
#pragma unroll
    for (uint i = 0; i < 4; i++)
        letters |= (uint)digits[word << i * bits >> (32 - bits)] << i * 8;
    return letters;
}

/* Sixteen, from that bit of the source on. */
INLINE uint4 spell(local const uchar *digits, uint bits, local const uint *source, uint bit)
{
    source += bit / 32;
    uint a = swap_bytes(source[0]), b = swap_bytes(source[1]), c = swap_bytes(source[2]);
    a = bits_from(a, b, bit % 32);
    b = bits_from(b, c, bit % 32);
    if (bits == HEX_BITS)
        return (uint4)(spell_word(digits, HEX_BITS, a), spell_word(digits, HEX_BITS, a << 16),
                       spell_word(digits, HEX_BITS, b), spell_word(digits, HEX_BITS, b << 16));
    c = bits_from(c, swap_bytes(source[3]), bit % 32);
    return (uint4)(spell_word(digits, BASE64_BITS, a),
                   spell_word(digits, BASE64_BITS, bits_from(a, b, 24)),
                   spell_word(digits, BASE64_BITS, bits_from(b, c, 16)),
                   spell_word(digits, BASE64_BITS, c << 8));
}

/* The first `count` bytes of `head`, and the rest of `tail`. */
INLINE uint4 splice(uint4 head, uint count, uint4 tail)
{
    return bitselect(tail, head, first_bytes((int)count));
}

INLINE uint4 insert_break(uint4 letters, uint place)
{
    uint4 later = letters << 8 | (uint4)(0, letters.xyz) >> 24;
    return splice(letters, place, splice((uint4)(0x0a0a0a0aU), place + 1, later));
}

/* Each item makes 16 bytes of text at a time, so that wrapped lines are stored aligned too. */
kernel void encode_text(KERNEL_ARGS, const struct encode_params params)
{
    local uint4 vectors[SOURCE_VECTORS];
    local uchar digits[64];
    uint item = get_local_id(0), start = get_group_id(0) * ENCODE_SPAN, bits = params.bits;
    uint skipped = breaks_before(start, params.first_break, params.line_bytes);
    uint origin = (params.first_bit + (start - skipped) * bits) / 8 & ~15U;
    for (uint i = item; i < ENCODE_SPAN * bits / 8 / 16 + 2; i += CODEC_GROUP_SIZE) {
        uint at = origin + i * 16;
        uint4 bytes = 0;
        if (at / CHUNK_BYTES < params.job.tile_count) {
            struct tile tile = JOB_TILES(params.job)[at / CHUNK_BYTES];
            bytes = text_load(TILE_TEXT(tile), at % CHUNK_BYTES);
        }
        vectors[i] = bytes;
    }
    if (item < 64)
        digits[item] = digit_for(bits, item);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint end = min(start + ENCODE_SPAN, params.job.output_bytes);
    for (uint at = start + item * 16; at < end; at += ROW_BYTES) {
        uint breaks = breaks_before(at, params.first_break, params.line_bytes), digit = at - breaks;
        uint4 letters = spell(digits, bits, (local const uint *)vectors,
                              params.first_bit + digit * bits - origin * 8);
        if (digit + 16 > params.digits)
            letters = splice(letters, sub_sat(params.digits, digit), (uint4)('=' * 0x01010101U));
        for (uint place = params.first_break + breaks * params.line_bytes - at; place < 16;
             place += params.line_bytes)
            letters = insert_break(letters, place);
        if (params.last_break - at < 16)
            letters = insert_break(letters, params.last_break - at);
        *(global uint4 *)(s0 + params.job.output + at) = letters;
    }
}

/*
 * Decoding. Every digit but the first of its group completes one byte, with the symbol before it.
 * So a place in the text needs only that symbol, and how many symbols and pads precede it.
 */

#define LINE_END 0x80U
#define FOREIGN 0x81U

INLINE uchar value_of(uint bits, uint letter)
{
    uint small = (letter | 0x20) - 'a';
    if (letter == '\n' || letter == '\r')
        return LINE_END;
    if (letter - '0' < 10)
        return letter - '0' + (bits == HEX_BITS ? 0 : 52);
    if (bits == HEX_BITS)
        return small < 6 ? small + 10 : FOREIGN;
    if (small < 26)
        return small + (letter & 0x20 ? 26 : 0);
    return letter == '+' ? 62 : letter == '/' ? 63 : letter == '=' ? DECODE_PAD : FOREIGN;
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

/* Of 16 letters. */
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

/* All items call this together. */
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
                row[to] = (uchar)((last << bits | value) >> ((phase + 1) * bits % 8));
            to += phase != 0;
        } else if (value != LINE_END && (value != DECODE_PAD || phase < 2)) {
            fault = min(fault, i);
        }
        symbols += value < LINE_END;
        last = value < LINE_END ? value : last;
    }
    return fault;
}

/* Stores the bytes from `start` to `end` of a vector. Its other bytes belong to other rows. */
INLINE void store_part(global uchar *to, local const uint4 *bytes, int start, int end)
{
    if (start <= 0 && end >= 16)
        *(global uint4 *)to = *bytes;
    else
        for (int i = max(start, 0); i < min(end, 16); i++)
            to[i] = ((local const uchar *)bytes)[i];
}

/* The bits of four digits, at the bottom of a word. */
INLINE uint join_digits(local const uchar *values, uint bits, uint letters)
{
    uint word = 0;
#pragma unroll
    for (uint i = 0; i < 4; i++)
        word = word << bits | values[letters >> i * 8 & 255];
    return word;
}

/* A tile of nothing but digits, which starts with a group of them. */
INLINE void decode_plain(local const uchar *values, uint bits, global const uint4 *text,
                         global uint *to)
{
#pragma unroll 4
    for (uint at = get_local_id(0); at < CHUNK_BYTES / 16; at += CODEC_GROUP_SIZE) {
        uint4 letters = text[at];
        uint a = join_digits(values, bits, letters.x), b = join_digits(values, bits, letters.y);
        uint c = join_digits(values, bits, letters.z), d = join_digits(values, bits, letters.w);
        if (bits == HEX_BITS)
            vstore2((uint2)(swap_bytes(a << 16 | b), swap_bytes(c << 16 | d)), at, to);
        else
            vstore3((uint3)(swap_bytes(a << 8 | b >> 16), swap_bytes(b << 16 | c >> 8),
                            swap_bytes(c << 24 | d)),
                    at, to);
    }
}

/* After a misplaced pad the bytes land anywhere within bounds, and the host drops them. */
kernel void decode_text(KERNEL_ARGS, const struct decode_params params)
{
    local struct scan_space space;
    local uint4 row[CODEC_GROUP_SIZE];
    local uchar values[256], lasts[ROW_BYTES + 1]; /* by the number of the row's symbols so far */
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
    bool plain = own.symbols == CHUNK_BYTES && !own.pads &&
                 done.symbols % CODEC_DIGITS(bits) == 0 && first % 4 == 0 && first < limit &&
                 limit - first >= CHUNK_BYTES * bits / 8;
    if (plain) {
        decode_plain(values, bits, (global const uint4 *)text.data,
                     (global uint *)(output + first));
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
