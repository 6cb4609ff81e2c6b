/* Defines the kernels of the serial algorithms, with their host versions and known-answer tests. */
#include <string.h>
#include <sys/types.h>

#include "kernels/sample.h"
#include "tools/hash/kernels.h"

#define constant static const
#define rotate(word, bits) ((word) << (bits) | (word) >> (32 - (bits)))
#define INLINE static inline
#define UNROLL
#include "hash/md5_core.h"
#include "hash/sha1_core.h"
#include "hash/sha256_core.h"

#define BLOCK_BYTES 64

/*
 * Adds the padding that ends a file: a 1 bit, zeros, and its size in bits. Returns the new length.
 */
static size_t pad(uint8_t *text, size_t length, uint64_t size, bool big_endian)
{
    uint64_t bits = big_endian ? __builtin_bswap64(size * 8) : size * 8;
    size_t end = round_up(length + 1 + sizeof bits, BLOCK_BYTES);
    text[length] = 0x80;
    memcpy(text + end - sizeof bits, &bits, sizeof bits);
    return end;
}

static void absorb_blocks(const struct kernel *kernel, struct serial_slice *slice, uint8_t *text,
                          struct tile tile)
{
    bool big_endian = kernel != &kernel_md5;
    uint64_t size = (uint64_t)slice->size_high << 32 | slice->size_low;
    size_t end = tile.flags & TILE_LAST ? pad(text, tile.length, size, big_endian) : tile.length;
    for (size_t at = 0; at < end; at += BLOCK_BYTES) {
        uint32_t words[16];
        memcpy(words, text + at, sizeof words);
        for (size_t i = 0; big_endian && i < ARRAY_LEN(words); i++)
            words[i] = __builtin_bswap32(words[i]);
        if (kernel == &kernel_sha256)
            sha256_compress(slice->state, words);
        else if (kernel == &kernel_sha1)
            sha1_compress(slice->state, words);
        else
            md5_compress(slice->state, words);
    }
}

static void absorb_fnv(uint32_t state[8], const uint8_t *text, size_t length)
{
    uint64_t hash = (uint64_t)state[0] << 32 | state[1];
    for (size_t at = 0; at < length; at++)
        hash = (hash ^ text[at]) * FNV_PRIME;
    state[0] = (uint32_t)(hash >> 32);
    state[1] = (uint32_t)hash;
}

static void absorb_slices(struct host *host)
{
    const struct job_params *job = host->launch.params;
    struct serial_slice slice = {0};
    for (size_t i = 0; i < job->output_bytes / sizeof slice; i++) {
        HOST_GET(host, job->output, i, slice);
        for (size_t at = slice.first_tile; at < min_u64(slice.end_tile, job->tile_count); at++) {
            struct tile tile = host_tile(host, job, at);
            uint8_t *text = host_text(host, tile, host->in);
            if (host->launch.kernel == &kernel_fnv1a64)
                absorb_fnv(slice.state, text, tile.length);
            else
                absorb_blocks(host->launch.kernel, &slice, text, tile);
        }
        HOST_PUT(host, job->output, i, slice);
    }
}

static bool make_slices(struct sample *sample)
{
    const struct serial_slice slices[] = {
        {0, SERIAL_SLICE_TILES, .state = {1, 2, 3, 4, 5, 6, 7, 8}},
        {3, 5, 0xf0000000 + sample_tiles(sample)[4].length, 3, .state = {UINT32_MAX, 0x80000000}},
        {5, 6, sample_tiles(sample)[5].length, 0, .state = {9}},
    };
    memcpy(sample_scratch(sample, SAMPLE_OUTPUT), slices, sizeof slices);
    SAMPLE_PARAMS(sample, job_params).output_bytes = sizeof slices;
    return sample_shape(sample, 1, sizeof(struct job_params), 1, SERIAL_GROUP_SIZE);
}

extern const char cl_source_sha256[], cl_source_sha1[], cl_source_md5[], cl_source_fnv1a64[];

const struct kernel kernel_sha256 = {KERNEL_IN(sha256, sha256_slices), absorb_slices, make_slices,
                                     .eager = false};
const struct kernel kernel_sha1 = {KERNEL_IN(sha1, sha1_slices), absorb_slices, make_slices,
                                   .eager = false};
const struct kernel kernel_md5 = {KERNEL_IN(md5, md5_slices), absorb_slices, make_slices,
                                  .eager = false};
const struct kernel kernel_fnv1a64 = {KERNEL_IN(fnv1a64, fnv1a64_slices), absorb_slices,
                                      make_slices, .eager = false};
