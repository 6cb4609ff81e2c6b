/* The memory that every sample starts from, and the comparison of results. */
#include "kernels/sample.h"

#include <string.h>

#define UNTOUCHED 0xa5
#define INPUT_BYTES 192 /* of noise, which serves as a key for the hashes that take one */

static const struct tile tiles[SAMPLE_TILES] = {
    {0, CHUNK_BYTES, CHUNK_BYTES, .flags = 0 | TILE_FIRST},
    {64, CHUNK_BYTES, CHUNK_BYTES, .flags = 7},
    {CHUNK_BYTES + 64, CHUNK_BYTES, CHUNK_BYTES, .flags = 9},
    {CHUNK_BYTES + 128, 3001, CHUNK_BYTES, .flags = 14},
    {2 * CHUNK_BYTES + 128, 21234, 21234, .flags = 15 | TILE_LAST},
    {2 * CHUNK_BYTES + 128, 760, 760, .flags = 4 | TILE_FIRST | TILE_LAST},
};

static void write_lines(uint8_t *text, size_t length, uint32_t *seed)
{
    static const char *const words[] = {"GET /index ",  "status=200 ",  "status=500\n", "\n",  "7",
                                        "caf\xc3\xa9 ", "\xe3\x80\x81", "\xe3\x81",     "\x80"};
    for (size_t at = 0; at < length;) {
        uint32_t choice = sample_random(seed);
        for (const char *word = words[choice % ARRAY_LEN(words)]; *word && at < length;)
            text[at++] = (uint8_t)*word++;
        if (at < length && choice & 0x3000)
            text[at++] = (uint8_t)('0' + (choice >> 16) % 75);
    }
    text[length - 1] = '.';
}

static void write_noise(uint8_t *text, size_t length, uint32_t *seed)
{
    for (size_t at = 0; at < length; at++) {
        text[at] = (uint8_t)sample_random(seed);
        text[at] = text[at] == '\n' ? 0 : text[at];
    }
}

static void write_long_line(uint8_t *text, uint32_t *seed)
{
    write_noise(text, 700, seed);
    for (size_t at = 700; at < CHUNK_BYTES; at++)
        text[at] = text[at - (at < CHUNK_BYTES / 2 ? 700 : at < CHUNK_BYTES - 9000 ? 3 : 1)];
    text[5] = text[CHUNK_BYTES - 5] = '\n';
}

bool sample_make(struct sample *sample)
{
    *sample = (struct sample){sample->kernel, sample->number, sample->group_limit, sample->memory,
                              .params = sample->memory->params};
    uint32_t seed = 1;
    memset(sample->memory->buffers, UNTOUCHED, sizeof sample->memory->buffers);
    memset(sample->params, 0, sizeof sample->memory->params);
    SAMPLE_PARAMS(sample, job_params) =
        (struct job_params){SAMPLE_TABLE, SAMPLE_TILES, SAMPLE_INPUT, SAMPLE_OUTPUT,
                            SAMPLE_BUFFER_BYTES - SAMPLE_OUTPUT};
    memcpy(sample_tiles(sample), tiles, sizeof tiles);
    write_noise(sample_scratch(sample, SAMPLE_INPUT), INPUT_BYTES, &seed);
    write_long_line(sample_text(sample, 1), &seed);
    write_noise(sample_text(sample, 2), CHUNK_BYTES, &seed);
    for (size_t i = 0; i < SAMPLE_TILES; i++)
        if (i != 1 && i != 2)
            write_lines(sample_text(sample, i), tiles[i].stored, &seed);
    return sample->kernel->make_sample(sample);
}

bool sample_shape(struct sample *sample, unsigned count, size_t params_bytes, size_t groups,
                  size_t group_size)
{
    sample->params_bytes = params_bytes;
    sample->groups = groups;
    sample->group_size = group_size;
    return sample->number < count;
}

static bool transfer(void *memory, bool writes, uint32_t buffer, uint32_t offset, void *data,
                     size_t length)
{
    if (offset + (uint64_t)length > SAMPLE_BUFFER_BYTES)
        return false;
    void *place = sample_at(memory, buffer, offset);
    memcpy(writes ? place : data, writes ? data : place, length);
    return true;
}

void sample_run(struct sample *sample, struct sample_memory *memory, const struct kernel *kernel,
                const void *params, size_t groups)
{
    sample->failed |= !host_launch((struct host_launch){kernel, params, groups, transfer, memory});
}

bool sample_agrees(struct sample *sample, struct sample_memory *got)
{
    sample_run(sample, sample->memory, sample->kernel, sample->params, sample->groups);
    if (sample->normalize) {
        sample->normalize(sample, got);
        sample->normalize(sample, sample->memory);
    }
    return !memcmp(sample->memory->buffers, got->buffers, sizeof got->buffers);
}
