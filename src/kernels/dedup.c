/* The kernels that fingerprint and compare chunks: their host versions and their tests. */
#include <string.h>
#include <xxhash.h>

#include "hash/hash_abi.h"
#include "kernels/builtin.h"
#include "kernels/sample.h"

static void host_fingerprint_tiles(struct host *host)
{
    const struct job_params *job = host->launch.params;
    uint8_t secret[XXH3_SECRET_BYTES];
    HOST_GET(host, job->input, 0, secret);
    for (size_t i = 0;
         i < min_u64(host->launch.groups, job->output_bytes / sizeof(struct fingerprint)); i++) {
        struct tile tile = host_tile(host, job, i);
        const uint8_t *text = host_text(host, tile, host->in);
        size_t length = round_up(max_u64(tile.length, 1), XXH3_BLOCK_BYTES);
        uint64_t hash = XXH3_64bits_withSecret(text, length, secret, sizeof secret);
        struct fingerprint result = {(uint32_t)hash, (uint32_t)(hash >> 32),
                                     *text || memcmp(text, text + 1, length - 1) != 0};
        HOST_PUT(host, job->output, i, result);
    }
}

static void host_compare_tiles(struct host *host)
{
    const struct job_params *job = host->launch.params;
    for (size_t i = 0; i < min_u64(host->launch.groups, job->output_bytes / sizeof(uint32_t));
         i++) {
        struct tile a = host_tile(host, job, 2 * i), b = host_tile(host, job, 2 * i + 1);
        uint32_t same = a.length == b.length && !memcmp(host_text(host, a, host->in),
                                                        host_text(host, b, host->out), a.length);
        HOST_PUT(host, job->output, i, same);
    }
}

static bool sample_fingerprint_tiles(struct sample *sample)
{
    memset(sample_text(sample, 5), 0, sample_tiles(sample)[5].stored);
    return sample_shape(sample, 1, sizeof(struct job_params), SAMPLE_TILES, FINGERPRINT_GROUP_SIZE);
}

/* Each pair is a tile and a copy of it. In the odd pairs, one bit of the copy is flipped. */
static bool sample_compare_tiles(struct sample *sample)
{
    struct tile *pairs = sample_scratch(sample, SAMPLE_INPUT);
    for (size_t i = 0; i < SAMPLE_TILES; i++) {
        struct tile tile = pairs[2 * i] = sample_tiles(sample)[i];
        tile.offset = SAMPLE_SLAB_OUTPUT + (uint32_t)i * CHUNK_BYTES;
        tile.flags = (uint32_t)i;
        pairs[2 * i + 1] = tile;
        uint8_t *copy = sample_at(sample->memory, tile.flags, tile.offset);
        memcpy(copy, sample_text(sample, i), tile.stored);
        copy[tile.stored - 1] ^= i % 2;
    }
    SAMPLE_PARAMS(sample, job_params).tiles = SAMPLE_INPUT;
    SAMPLE_PARAMS(sample, job_params).tile_count = 2 * SAMPLE_TILES;
    return sample_shape(sample, 1, sizeof(struct job_params), SAMPLE_TILES, FINGERPRINT_GROUP_SIZE);
}

extern const char cl_source_fingerprint[];

const struct kernel kernel_fingerprint = {KERNEL_IN(fingerprint, fingerprint_tiles),
                                          host_fingerprint_tiles, sample_fingerprint_tiles,
                                          .eager = false};
const struct kernel kernel_compare = {KERNEL_IN(fingerprint, compare_tiles), host_compare_tiles,
                                      sample_compare_tiles, .eager = false};
