/* The hashes that are parallel inside a file. */
#include <string.h>
#include <xxhash.h>

#include "kernels/host.h"

typedef uint32_t blake3_word;
#define BLAKE3_RIGHT(word, bits) ((word) >> (bits) | (word) << (32 - (bits)))
#define INLINE static inline
#define UNROLL
#include "hash/blake3_core.h"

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

void host_xxh3_blocks(struct host *host)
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

void host_fingerprint_tiles(struct host *host)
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

void host_xxh32_ranges(struct host *host)
{
    const struct xxh32_params *params = host->launch.params;
    for (size_t i = 0; i < params->range_count; i++) {
        struct xxh32_range range = {0};
        HOST_GET(host, params->ranges, i, range);
        range.head_bytes = (uint32_t)min_u64(range.head_bytes, XXH32_LONGEST);
        range.tail_bytes = (uint32_t)min_u64(range.tail_bytes, XXH32_LONGEST - range.head_bytes);
        host_join(host, range);
        uint32_t sum = XXH32(host->in, range.head_bytes + range.tail_bytes, 0);
        HOST_PUT(host, params->sums, i, sum);
    }
}

void host_crc_tiles(struct host *host)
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

/* `first` is the number of the text's first leaf in its file, and `root` the flag or 0. */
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

void host_blake3_tiles(struct host *host)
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
