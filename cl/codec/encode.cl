/* Encodes as base64 and hex. */
#include "codec/codec_abi.h"

#include "codec/codec.cl"
#include "common/block.cl"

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

/* Returns 32 bits of `high` followed by `low`, starting `shift` bits from the top. */
INLINE uint bits_from(uint high, uint low, uint shift)
{
    return (uint)(upsample(high, low) << shift >> 32);
}

/* Encodes the top bits of a word as four digits. */
INLINE uint spell_word(local const uchar *digits, uint bits, uint word)
{
    uint letters = 0;
#pragma unroll
    for (uint i = 0; i < 4; i++)
        letters |= (uint)digits[word << i * bits >> (32 - bits)] << i * 8;
    return letters;
}

/* Encodes sixteen digits, starting at bit `bit` of the source. */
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
