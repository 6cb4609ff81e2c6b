/*
 * Defines the kernels of the parallel algorithms, and XXH32 for archives, with their host versions
 * and known-answer tests.
 */
#include <string.h>
#include <xxhash.h>

#include "kernels/sample.h"
#include "tools/hash/crc_tables.h"
#include "tools/hash/kernels.h"

typedef uint32_t blake3_word;
#define BLAKE3_RIGHT(word, bits) ((word) >> (bits) | (word) << (32 - (bits)))
#define INLINE static inline
#define UNROLL
#include "hash/blake3_core.h"

_Static_assert(CRC_ROW_BYTES <= HOST_TEXT_PADDING, "a row may be read past the end of a tile");

#define XXH3_LANES 8
#define BLAKE3_BLOCK_BYTES 64U

static void sum_stripes(const uint8_t *text, size_t stripes, const uint64_t *secret,
                        uint64_t sums[XXH3_LANES])
{
    memset(sums, 0, XXH3_STRIPE_BYTES);
    for (size_t stripe = 0; stripe < stripes; stripe++) {
        uint64_t data[XXH3_LANES];
        memcpy(data, text + stripe * XXH3_STRIPE_BYTES, sizeof data);
        for (size_t lane = 0; lane < XXH3_LANES; lane++) {
            uint64_t keyed = data[lane] ^ secret[stripe + lane];
            sums[lane] += data[lane ^ 1] + (keyed & UINT32_MAX) * (keyed >> 32);
        }
    }
}

static void host_xxh3_blocks(struct host *host)
{
    const struct job_params *job = host->launch.params;
    uint64_t secret[XXH3_SECRET_BYTES / sizeof(uint64_t)];
    uint64_t sums[CHUNK_BYTES / XXH3_BLOCK_BYTES][XXH3_LANES];
    HOST_GET(host, job->input, 0, secret);
    for (size_t i = 0; i < host->launch.groups; i++) {
        struct tile tile = host_tile(host, job, i);
        const uint8_t *text = host_text(host, tile, host->in);
        size_t usable = tile.length - (tile.flags & TILE_LAST ? 1 : 0), blocks = 0;
        for (size_t at = 0; at < tile.length; at += XXH3_BLOCK_BYTES)
            sum_stripes(text + at, min_u64(usable - at, XXH3_BLOCK_BYTES) / XXH3_STRIPE_BYTES,
                        secret, sums[blocks++]);
        uint32_t place = tile.note * XXH3_STRIPE_BYTES;
        host_write(host, HOST_SCRATCH, job->output + place, sums,
                   min_u64(blocks * sizeof *sums, sub_or_zero(job->output_bytes, place)));
    }
}

static void host_xxh32_ranges(struct host *host)
{
    const struct xxh32_params *params = host->launch.params;
    for (size_t i = 0; i < params->range_count; i++) {
        struct split_range range = {0};
        HOST_GET(host, params->ranges, i, range);
        range.head_bytes = (uint32_t)min_u64(range.head_bytes, XXH32_LONGEST);
        range.tail_bytes = (uint32_t)min_u64(range.tail_bytes, XXH32_LONGEST - range.head_bytes);
        host_join(host, range);
        uint32_t sum = XXH32(host->in, range.head_bytes + range.tail_bytes, 0);
        HOST_PUT(host, params->sums, i, sum);
    }
}

static void host_crc_tiles(struct host *host)
{
    const struct job_params *job = host->launch.params;
    uint32_t polynomial = 0, table[256];
    HOST_GET(host, job->input + offsetof(struct crc_tables, polynomial), 0, polynomial);
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? polynomial : 0);
    }
    for (size_t i = 0; i < min_u64(host->launch.groups, job->output_bytes / sizeof(uint32_t));
         i++) {
        struct tile tile = host_tile(host, job, i);
        const uint8_t *text = host_text(host, tile, host->in);
        uint32_t remainder = 0;
        for (size_t at = 0, end = round_up(tile.length, CRC_ROW_BYTES); at < end; at++)
            remainder = remainder >> 8 ^ table[(remainder ^ text[at]) & 0xff];
        HOST_PUT(host, job->output, i, remainder);
    }
}

/* `first` is the number of the text's first leaf in its file, and `root` is BLAKE3_ROOT or 0. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as a tile's tree */
static void blake3_subtree(const uint8_t *text, uint32_t length, uint64_t first, uint32_t root,
                           uint32_t chain[8])
{
    uint32_t words[16];
    memcpy(chain, (uint32_t[8])BLAKE3_IV, 8 * sizeof *chain);
    if (length > BLAKE3_LEAF_BYTES) {
        uint32_t left = 1U << (31 - __builtin_clz(length - 1));
        blake3_subtree(text, left, first, 0, words);
        blake3_subtree(text + left, length - left, first + left / BLAKE3_LEAF_BYTES, 0, words + 8);
        blake3_compress(chain, words, (uint32_t[]){0, 0, BLAKE3_BLOCK_BYTES, BLAKE3_PARENT | root});
        return;
    }
    for (uint32_t at = 0; at < length; at += BLAKE3_BLOCK_BYTES) {
        uint32_t bytes = (uint32_t)min_u64(length - at, BLAKE3_BLOCK_BYTES);
        uint32_t flags =
            (at ? 0 : BLAKE3_CHUNK_START) | (at + bytes == length ? BLAKE3_CHUNK_END | root : 0);
        blake3_compress(chain, memcpy(words, text + at, sizeof words),
                        (uint32_t[]){(uint32_t)first, (uint32_t)(first >> 32), bytes, flags});
    }
}

static void host_blake3_tiles(struct host *host)
{
    const struct hash_params *params = host->launch.params;
    uint64_t first_chunk = (uint64_t)params->first_chunk_high << 32 | params->first_chunk_low;
    uint32_t chain[8];
    for (size_t i = 0; i < min_u64(host->launch.groups, params->job.output_bytes / sizeof chain);
         i++) {
        struct tile tile = host_tile(host, &params->job, i);
        uint64_t chunk = tile.note + (tile.note == i ? first_chunk : 0);
        blake3_subtree(host_text(host, tile, host->in), tile.length, chunk * BLAKE3_LEAVES,
                       tile.flags & TILE_FIRST && tile.flags & TILE_LAST ? BLAKE3_ROOT : 0, chain);
        HOST_PUT(host, params->job.output, i, chain);
    }
}

/* The known-answer tests */

static bool sample_xxh3_blocks(struct sample *sample)
{
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i * (CHUNK_BYTES / XXH3_BLOCK_BYTES);
    return sample_shape(sample, 1, sizeof(struct hash_params), SAMPLE_TILES, XXH3_GROUP_SIZE);
}

static bool sample_blake3_tiles(struct sample *sample)
{
    for (uint32_t i = 0; i + 1 < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i;
    if (sample->number) /* a file of one tile, whose root is a parent node */
        sample_tiles(sample)[4].flags |= TILE_FIRST;
    SAMPLE_PARAMS(sample, hash_params).first_chunk_low = sample->number ? 0 : UINT32_MAX - 1;
    SAMPLE_PARAMS(sample, hash_params).first_chunk_high = sample->number ? 0 : 5;
    return sample_shape(sample, 2, sizeof(struct hash_params), SAMPLE_TILES, BLAKE3_LEAVES);
}

static bool sample_crc_tiles(struct sample *sample)
{
    memcpy(sample_scratch(sample, SAMPLE_INPUT), &crc_ieee()->tables, sizeof(struct crc_tables));
    return sample_shape(sample, 1, sizeof(struct hash_params), SAMPLE_TILES, CRC_COLUMNS);
}

static bool sample_xxh32_ranges(struct sample *sample)
{
    const struct split_range ranges[] = {
        {1, CHUNK_BYTES, 67, CHUNK_BYTES, 0 | 7 << 8},
        {3, 4099, 70, 30000, 13 | 6 << 8},
        {64, 15, 0, 0, 1},
        {0, 0, 2, 16, 2 | 3 << 8},
        {0, 0, 0, 0, 0},
    };
    memcpy(sample_scratch(sample, SAMPLE_INPUT), ranges, sizeof ranges);
    SAMPLE_PARAMS(sample, xxh32_params) =
        (struct xxh32_params){SAMPLE_INPUT, ARRAY_LEN(ranges), SAMPLE_RESULTS};
    return sample_shape(sample, 1, sizeof(struct xxh32_params), XXH32_GROUPS(ARRAY_LEN(ranges)),
                        XXH32_GROUP_SIZE);
}

extern const char cl_source_xxh3[], cl_source_blake3[], cl_source_crc[], cl_source_xxh32[];

const struct kernel kernel_xxh3_blocks = {KERNEL_IN(xxh3, xxh3_blocks), host_xxh3_blocks,
                                          sample_xxh3_blocks, .eager = true};
const struct kernel kernel_blake3 = {KERNEL_IN(blake3, blake3_tiles), host_blake3_tiles,
                                     sample_blake3_tiles, .eager = false};
const struct kernel kernel_crc = {KERNEL_IN(crc, crc_tiles), host_crc_tiles, sample_crc_tiles,
                                  .eager = false};
const struct kernel kernel_xxh32 = {KERNEL_IN(xxh32, xxh32_ranges), host_xxh32_ranges,
                                    sample_xxh32_ranges, .eager = false};

const struct kernel *const hash_kernels[] = {&kernel_xxh3_blocks, &kernel_blake3,  &kernel_crc,
                                             &kernel_xxh32,       &kernel_sha256,  &kernel_sha1,
                                             &kernel_md5,         &kernel_fnv1a64, NULL};
