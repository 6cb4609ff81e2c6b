/* What all samples start from, and those of the hashes. */
#include "kernels/sample.h"

#include <string.h>

#include "tools/hash/crc_tables.h"

#define UNTOUCHED 0xa5
#define LOOP_TURNS 100000 /* Mesa's llvmpipe stops after 65,535 */

#define NAME_SAMPLES(id, file, function) sample_##function,
static bool (*const makers[])(struct sample *sample) = {DEVICE_KERNELS(NAME_SAMPLES)};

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
                              .params.job = {SAMPLE_TABLE, SAMPLE_TILES, SAMPLE_INPUT,
                                             SAMPLE_OUTPUT, SAMPLE_BUFFER_BYTES - SAMPLE_OUTPUT}};
    uint32_t seed = 1;
    memset(sample->memory, UNTOUCHED, sizeof *sample->memory);
    memcpy(sample_tiles(sample), tiles, sizeof tiles);
    write_noise(sample_scratch(sample, SAMPLE_INPUT), XXH3_SECRET_BYTES, &seed);
    write_long_line(sample_text(sample, 1), &seed);
    write_noise(sample_text(sample, 2), CHUNK_BYTES, &seed);
    for (size_t i = 0; i < SAMPLE_TILES; i++)
        if (i != 1 && i != 2)
            write_lines(sample_text(sample, i), tiles[i].stored, &seed);
    return makers[sample->kernel](sample);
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

void sample_run(struct sample *sample, struct sample_memory *memory, enum device_kernel kernel,
                const void *params, size_t groups)
{
    sample->failed |= !host_launch((struct host_launch){kernel, params, groups, transfer, memory});
}

bool sample_agrees(struct sample *sample, struct sample_memory *got)
{
    sample_run(sample, sample->memory, sample->kernel, &sample->params, sample->groups);
    if (sample->normalize) {
        sample->normalize(sample, got);
        sample->normalize(sample, sample->memory);
    }
    return !memcmp(sample->memory->buffers, got->buffers, sizeof got->buffers);
}

bool sample_long_loop(struct sample *sample)
{
    sample->params.loop.turns = LOOP_TURNS;
    return sample_shape(sample, 1, sizeof(struct loop_params), 1, 1);
}

/* Hashes */

bool sample_xxh3_blocks(struct sample *sample)
{
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i * (CHUNK_BYTES / XXH3_BLOCK_BYTES);
    return sample_shape(sample, 1, sizeof(struct hash_params), SAMPLE_TILES, XXH3_GROUP_SIZE);
}

bool sample_blake3_tiles(struct sample *sample)
{
    for (uint32_t i = 0; i + 1 < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i;
    if (sample->number) /* a root that is a parent */
        sample_tiles(sample)[4].flags |= TILE_FIRST;
    sample->params.hash.first_chunk_low = sample->number ? 0 : UINT32_MAX - 1;
    sample->params.hash.first_chunk_high = sample->number ? 0 : 5;
    return sample_shape(sample, 2, sizeof(struct hash_params), SAMPLE_TILES, BLAKE3_LEAVES);
}

bool sample_crc_tiles(struct sample *sample)
{
    memcpy(sample_scratch(sample, SAMPLE_INPUT), &crc_ieee()->tables, sizeof(struct crc_tables));
    return sample_shape(sample, 1, sizeof(struct hash_params), SAMPLE_TILES, CRC_COLUMNS);
}

bool sample_fingerprint_tiles(struct sample *sample)
{
    memset(sample_text(sample, 5), 0, tiles[5].stored);
    return sample_shape(sample, 1, sizeof(struct job_params), SAMPLE_TILES, FINGERPRINT_GROUP_SIZE);
}

static bool make_slices(struct sample *sample)
{
    const struct serial_slice slices[] = {
        {0, SERIAL_SLICE_TILES, .state = {1, 2, 3, 4, 5, 6, 7, 8}},
        {3, 5, 0xf0000000 + tiles[4].length, 3, .state = {UINT32_MAX, 0x80000000}},
        {5, 6, tiles[5].length, 0, .state = {9}},
    };
    memcpy(sample_scratch(sample, SAMPLE_OUTPUT), slices, sizeof slices);
    sample->params.job.output_bytes = sizeof slices;
    return sample_shape(sample, 1, sizeof(struct job_params), 1, SERIAL_GROUP_SIZE);
}

bool sample_sha256_slices(struct sample *sample) __attribute__((alias("make_slices")));
bool sample_sha1_slices(struct sample *sample) __attribute__((alias("make_slices")));
bool sample_md5_slices(struct sample *sample) __attribute__((alias("make_slices")));
bool sample_fnv1a64_slices(struct sample *sample) __attribute__((alias("make_slices")));

bool sample_xxh32_ranges(struct sample *sample)
{
    const struct xxh32_range ranges[] = {
        {1, CHUNK_BYTES, 67, CHUNK_BYTES, 0 | 7 << 8},
        {3, 4099, 70, 30000, 13 | 6 << 8},
        {64, 15, 0, 0, 1},
        {0, 0, 2, 16, 2 | 3 << 8},
        {0, 0, 0, 0, 0},
    };
    memcpy(sample_scratch(sample, SAMPLE_INPUT), ranges, sizeof ranges);
    sample->params.xxh32 = (struct xxh32_params){SAMPLE_INPUT, ARRAY_LEN(ranges), SAMPLE_RESULTS};
    return sample_shape(sample, 1, sizeof(struct xxh32_params), XXH32_GROUPS(ARRAY_LEN(ranges)),
                        XXH32_GROUP_SIZE);
}
