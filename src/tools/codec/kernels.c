/* Base64 and hex. */
#include <string.h>

#include "kernels/host.h"

#define LINE_END 0x80U
#define FOREIGN (LINE_END | DECODE_PAD) /* no symbol, but counted with the pads */
#define VECTOR_BYTES 16

static const char *digits_for(uint32_t bits)
{
    return bits == HEX_BITS ? "0123456789ABCDEF"
                            : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
}

/* The tiles as one row of bits, which zeros follow. */
struct bit_reader {
    struct host *host;
    const struct job_params *job;
    uint64_t at, tile; /* the next byte, and the tile that is in `in` */
    uint32_t held, count;
};

/* At most 8. */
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

void host_encode_text(struct host *host)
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
    memset(values, FOREIGN, 256);
    values['\n'] = values['\r'] = LINE_END;
    values['='] = bits == HEX_BITS ? FOREIGN : DECODE_PAD;
    for (uint8_t value = 0; digits[value]; value++) {
        values[(uint8_t)digits[value]] = value;
        if (bits == HEX_BITS)
            values[digits[value] | 0x20] = value;
    }
}

/* A byte order mark reads as line ends. */
static const uint8_t *letters_of(struct host *host, struct tile tile)
{
    uint8_t *text = host_text(host, tile, host->in);
    if (tile.flags & TILE_FIRST && !memcmp(text, "\xef\xbb\xbf", 3))
        memset(text, '\n', 3);
    return text;
}

void host_decode_count(struct host *host)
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

void host_decode_text(struct host *host)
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
