/* Samples for base64 and hex. */
#include <string.h>

#include "kernels/sample.h"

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

/* TEXT_BYTES of text, from the start of a group of digits. */
static struct encode_params encoding(const struct sample *sample, uint32_t first_byte)
{
    struct layout layout = layout_of(sample);
    bool wraps = layout.line_bytes != NO_BREAK;
    struct encode_params params = {sample->params.job,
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

bool sample_encode_text(struct sample *sample)
{
    sample->params.encode = encoding(sample, 60001);
    sample->params.encode.first_bit += sample->params.encode.bits;
    sample->params.encode.last_break = sample->number % 2 ? TEXT_BYTES - 1 : NO_BREAK;
    return sample_shape(sample, ARRAY_LEN(layouts), sizeof(struct encode_params),
                        div_up(TEXT_BYTES, ENCODE_SPAN), CODEC_GROUP_SIZE);
}

/* The text of each layout. One more sample has a byte order mark and a bad letter. */
bool sample_decode_count(struct sample *sample)
{
    struct encode_params text = encoding(sample, 30000);
    sample_run(sample, sample->memory, KERNEL_ENCODE, &text, 0);
    uint8_t *letters = sample_at(sample->memory, 0, text.job.output);
    uint32_t length = TEXT_BYTES, count = (uint32_t)div_up(length, CHUNK_BYTES);
    while (!memcmp(letters + length - 3, "===", 3))
        length--;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bytes = (uint32_t)min_u64(length - i * CHUNK_BYTES, CHUNK_BYTES);
        sample_tiles(sample)[i] = (struct tile){text.job.output + i * CHUNK_BYTES, bytes, bytes,
                                                .flags = i ? 3 * i % 12 : TILE_FIRST};
    }
    struct decode_params *params = &sample->params.decode;
    *params = (struct decode_params){text.job, text.bits, SAMPLE_RESULTS, {0}};
    params->job.tile_count = count;
    params->job.output = SAMPLE_BUFFER_BYTES / 2 + sample->number % 2 * 5;
    if (sample->number == ARRAY_LEN(layouts)) {
        memcpy(letters, "\xef\xbb\xbf\r\n", 5); /* NOLINT(bugprone-not-null-terminated-result) */
        letters[CHUNK_BYTES + 5000] = '!';
        params->job.output = params->job.output_bytes = 0; /* which would be of no account */
    }
    return sample_shape(sample, ARRAY_LEN(layouts) + 1, sizeof *params, count, CODEC_GROUP_SIZE);
}

bool sample_decode_text(struct sample *sample)
{
    bool exists = sample_decode_count(sample);
    sample_run(sample, sample->memory, KERNEL_DECODE_COUNT, &sample->params, sample->groups);
    return exists;
}
