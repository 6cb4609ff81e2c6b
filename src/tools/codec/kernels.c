/* Defines the kernels of cl/codec, with their host versions and known-answer tests. */
#include <string.h>

#include "kernels/sample.h"
#include "tools/codec/kernels.h"

#define LINE_END 0x80U
/* An invalid byte: it is not counted as a symbol, but it is as a pad. */
#define INVALID_CHARACTER (LINE_END | DECODE_PAD)
#define VECTOR_BYTES 16

static const char *digits_for(uint32_t bits)
{
    return bits == HEX_BITS ? "0123456789ABCDEF"
                            : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
}

/* Reads the tiles as one string of bits, followed by zeros. */
struct bit_reader {
    struct host *host;
    const struct job_params *job;
    uint64_t at, tile; /* the next byte, and the tile that is in `in` */
    uint32_t held, count;
};

/* `bits` is at most 8. */
static uint32_t take_bits(struct bit_reader *reader, uint32_t bits)
{
    if (reader->count < bits) {
        if (reader->tile != reader->at / CHUNK_BYTES) {
            reader->tile = reader->at / CHUNK_BYTES;
            struct tile tile = reader->tile < reader->job->tile_count
                                   ? host_tile(reader->host, reader->job, reader->tile)
                                   : (struct tile){0};
            tile.length = CHUNK_BYTES;
            host_text(reader->host, tile, reader->host->in);
        }
        reader->held = reader->held << 8 | reader->host->in[reader->at++ % CHUNK_BYTES];
        reader->count += 8;
    }
    reader->count -= bits;
    return reader->held >> reader->count & ((1U << bits) - 1);
}

static void host_encode_text(struct host *host)
{
    const struct encode_params *params = host->launch.params;
    const char *digits = digits_for(params->bits);
    struct bit_reader reader = {host, &params->job, params->first_bit / 8, .tile = UINT64_MAX};
    struct host_stream text = {0, params->job.output, .room = params->job.output_bytes};
    take_bits(&reader, params->first_bit % 8);
    uint32_t next_break = params->first_break, digit = 0;
    for (uint32_t at = 0; at < params->job.output_bytes; at++) {
        if (at == next_break || at == params->last_break) {
            host_emit(host, &text, "\n", 1);
            next_break += params->line_bytes;
        } else if (digit++ < params->digits) {
            host_emit(host, &text, &digits[take_bits(&reader, params->bits)], 1);
        } else {
            host_emit(host, &text, "=", 1);
        }
    }
    host_flush(host, &text);
}

static void make_values(uint32_t bits, uint8_t values[256])
{
    const char *digits = digits_for(bits);
    memset(values, INVALID_CHARACTER, 256);
    values['\n'] = values['\r'] = LINE_END;
    values['='] = bits == HEX_BITS ? INVALID_CHARACTER : DECODE_PAD;
    for (uint8_t value = 0; digits[value]; value++) {
        values[(uint8_t)digits[value]] = value;
        if (bits == HEX_BITS)
            values[digits[value] | 0x20] = value;
    }
}

/* Reads a tile into `host->in`, with a byte order mark turned into line ends. */
static const uint8_t *letters_of(struct host *host, struct tile tile)
{
    uint8_t *text = host_text(host, tile, host->in);
    if (tile.flags & TILE_FIRST && !memcmp(text, "\xef\xbb\xbf", 3))
        memset(text, '\n', 3);
    return text;
}

static void host_decode_count(struct host *host)
{
    const struct decode_params *params = host->launch.params;
    uint8_t values[256];
    make_values(params->bits, values);
    for (uint32_t i = 0; i < min_u64(host->launch.groups, DECODE_TILES); i++) {
        struct tile tile = host_tile(host, &params->job, i);
        const uint8_t *text = letters_of(host, tile);
        struct decode_tally tally = {0};
        for (uint32_t at = 0; at < tile.length; at++) {
            uint32_t value = values[text[at]];
            tally.pads += !!(value & DECODE_PAD);
            tally.symbols += value < LINE_END;
            if (value < LINE_END)
                tally.last = ((i * CHUNK_BYTES + at) / VECTOR_BYTES + 1) << 8 | value;
        }
        HOST_PUT(host, params->report + offsetof(struct decode_report, tiles), i, tally);
    }
    uint32_t fault = DECODE_NO_FAULT;
    HOST_PUT(host, params->report, 0, fault);
}

/* Returns the place of the first bad letter, or `length`. */
static uint32_t decode_letters(struct host *host, const uint8_t values[256], uint32_t length,
                               struct decode_tally *done, struct host_stream *bytes)
{
    uint32_t bits = ((const struct decode_params *)host->launch.params)->bits;
    for (uint32_t at = 0; at < length; at++) {
        uint32_t value = values[host->in[at]], phase = done->symbols % CODEC_DIGITS(bits);
        if (value == LINE_END)
            continue;
        bool digit = value < DECODE_PAD && (done->last != DECODE_PAD || !phase);
        if (!digit && (value != DECODE_PAD || phase < 2))
            return at;
        uint8_t byte = (uint8_t)((done->last << bits | value) >> (phase + 1) * bits % 8);
        if (digit && phase)
            host_emit(host, bytes, &byte, 1);
        done->symbols++;
        done->last = value;
    }
    return length;
}

static void host_decode_text(struct host *host)
{
    const struct decode_params *params = host->launch.params;
    struct decode_tally done = params->start;
    struct host_stream bytes = {0, params->job.output, .room = params->job.output_bytes};
    uint8_t values[256];
    make_values(params->bits, values);
    for (uint32_t i = 0; i < host->launch.groups; i++) {
        struct tile tile = host_tile(host, &params->job, i);
        letters_of(host, tile);
        uint32_t good = decode_letters(host, values, tile.length, &done, &bytes);
        if (good < tile.length) {
            uint32_t fault = i * CHUNK_BYTES + good;
            HOST_PUT(host, params->report, 0, fault);
            break;
        }
    }
    host_flush(host, &bytes);
}

/* The known-answer tests */

#define NO_BREAK (1U << 30)
#define TEXT_BYTES (3 * CHUNK_BYTES + 4800)

static const struct layout {
    uint32_t bits, line_bytes;
} layouts[] = {
    {BASE64_BITS, NO_BREAK}, {BASE64_BITS, 77}, {HEX_BITS, NO_BREAK}, {HEX_BITS, 33}, {HEX_BITS, 7},
};

static struct layout layout_of(const struct sample *sample)
{
    return layouts[sample->number % ARRAY_LEN(layouts)];
}

/* The parameters to encode TEXT_BYTES of text, from the start of a group of digits. */
static struct encode_params encoding(const struct sample *sample, uint32_t first_byte)
{
    struct layout layout = layout_of(sample);
    bool wraps = layout.line_bytes != NO_BREAK;
    struct encode_params params = {SAMPLE_PARAMS(sample, job_params),
                                   layout.bits,
                                   8 * first_byte,
                                   .first_break = wraps ? layout.line_bytes / 2 : NO_BREAK,
                                   .line_bytes = layout.line_bytes,
                                   .last_break = NO_BREAK};
    uint64_t breaks = div_up(sub_or_zero(TEXT_BYTES, params.first_break), layout.line_bytes);
    params.digits = TEXT_BYTES - (uint32_t)breaks;
    if (layout.bits == BASE64_BITS)
        params.digits = (uint32_t)round_down(params.digits, 4) - 2;
    params.job.output = SAMPLE_SLAB_OUTPUT;
    params.job.output_bytes = TEXT_BYTES;
    return params;
}

static bool sample_encode_text(struct sample *sample)
{
    SAMPLE_PARAMS(sample, encode_params) = encoding(sample, 60001);
    SAMPLE_PARAMS(sample, encode_params).first_bit += SAMPLE_PARAMS(sample, encode_params).bits;
    SAMPLE_PARAMS(sample, encode_params).last_break =
        sample->number % 2 ? TEXT_BYTES - 1 : NO_BREAK;
    return sample_shape(sample, ARRAY_LEN(layouts), sizeof(struct encode_params),
                        div_up(TEXT_BYTES, ENCODE_SPAN), CODEC_GROUP_SIZE);
}

/* One sample for each layout, and one more that has a byte order mark and a bad letter. */
static bool sample_decode_count(struct sample *sample)
{
    struct encode_params text = encoding(sample, 30000);
    sample_run(sample, sample->memory, &kernel_encode, &text, 0);
    uint8_t *letters = sample_at(sample->memory, 0, text.job.output);
    uint32_t length = TEXT_BYTES, count = (uint32_t)div_up(length, CHUNK_BYTES);
    while (!memcmp(letters + length - 3, "===", 3))
        length--;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bytes = (uint32_t)min_u64(length - i * CHUNK_BYTES, CHUNK_BYTES);
        sample_tiles(sample)[i] = (struct tile){text.job.output + i * CHUNK_BYTES, bytes, bytes,
                                                .flags = i ? 3 * i % 12 : TILE_FIRST};
    }
    struct decode_params *params = sample->params;
    *params = (struct decode_params){text.job, text.bits, SAMPLE_RESULTS, {0}};
    params->job.tile_count = count;
    params->job.output = SAMPLE_BUFFER_BYTES / 2 + sample->number % 2 * 5;
    if (sample->number == ARRAY_LEN(layouts)) {
        memcpy(letters, "\xef\xbb\xbf\r\n", 5); /* NOLINT(bugprone-not-null-terminated-result) */
        letters[CHUNK_BYTES + 5000] = '!';
        /* The output for bad input is unspecified. */
        params->job.output = params->job.output_bytes = 0;
    }
    return sample_shape(sample, ARRAY_LEN(layouts) + 1, sizeof *params, count, CODEC_GROUP_SIZE);
}

static bool sample_decode_text(struct sample *sample)
{
    bool exists = sample_decode_count(sample);
    sample_run(sample, sample->memory, &kernel_decode_count, sample->params, sample->groups);
    return exists;
}

extern const char cl_source_encode[], cl_source_decode[];

const struct kernel kernel_encode = {KERNEL_IN(encode, encode_text), host_encode_text,
                                     sample_encode_text, .eager = false};
const struct kernel kernel_decode_count = {KERNEL_IN(decode, decode_count), host_decode_count,
                                           sample_decode_count, .eager = false};
const struct kernel kernel_decode = {KERNEL_IN(decode, decode_text), host_decode_text,
                                     sample_decode_text, .eager = false};

const struct kernel *const codec_kernels[] = {&kernel_encode, &kernel_decode_count, &kernel_decode,
                                              NULL};
