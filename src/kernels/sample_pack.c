/* Samples for LZ4 and Deflate. */
#include <string.h>

#include "kernels/sample.h"

#define PLACE_BYTES (CHUNK_BYTES + 101) /* for a compressed tile, or an decompressed one */

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(LZ4_GROUP_SIZE == DEFLATE_GROUP_SIZE, "their launches have one shape");

static bool is_lz4(const struct sample *sample)
{
    return sample->kernel == KERNEL_LZ4_COMPRESS || sample->kernel == KERNEL_LZ4_DECOMPRESS;
}

static void plan_compression(struct sample *sample)
{
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i * PLACE_BYTES;
    sample->params.compress.sizes = SAMPLE_RESULTS;
    sample->params.compress.saving_shift = 3;
}

/* Moves the compressed tiles to a slab, and makes a task for each, to decompress it into the other.
 */
static struct decompress_params plan_decompression(struct sample_memory *memory)
{
    const struct tile *tiles = sample_at(memory, HOST_SCRATCH, SAMPLE_TABLE);
    uint32_t *sizes = sample_at(memory, HOST_SCRATCH, SAMPLE_RESULTS);
    struct decompress_task *tasks = sample_at(memory, HOST_SCRATCH, SAMPLE_INPUT);
    void *compressed = sample_at(memory, HOST_SCRATCH, SAMPLE_OUTPUT);
    memcpy(sample_at(memory, 5, SAMPLE_SLAB_OUTPUT), compressed,
           (size_t)SAMPLE_TILES * PLACE_BYTES);
    memset(compressed, 0, (size_t)SAMPLE_TILES * PLACE_BYTES);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++) {
        uint32_t size = (uint32_t)min_u64(sizes[i], PLACE_BYTES), head = i % 2 ? size : size / 3;
        uint32_t place = SAMPLE_SLAB_OUTPUT + i * PLACE_BYTES;
        tasks[i] = (struct decompress_task){
            place, head, place + head, size - head, place, tiles[i].length, 5 | 12 << 8 | 11 << 16,
            1};
        sizes[i] = sizes[i] != 0;
    }
    return (struct decompress_params){SAMPLE_INPUT, SAMPLE_TILES};
}

/* Compressed bytes are right if a library gives the tile back. */
static void decompress_again(struct sample *sample, struct sample_memory *memory)
{
    struct decompress_params params = plan_decompression(memory);
    sample_run(sample, memory, is_lz4(sample) ? KERNEL_LZ4_DECOMPRESS : KERNEL_DEFLATE_DECOMPRESS,
               &params, SAMPLE_TILES);
    memset(sample_at(memory, 5, SAMPLE_SLAB_OUTPUT), 0, (size_t)SAMPLE_TILES * PLACE_BYTES);
    struct decompress_task *tasks = sample_at(memory, HOST_SCRATCH, SAMPLE_INPUT);
    for (size_t i = 0; i < SAMPLE_TILES; i++)
        tasks[i] = (struct decompress_task){.failed = tasks[i].failed};
}

static bool make_compression(struct sample *sample)
{
    plan_compression(sample);
    sample->normalize = decompress_again;
    return sample_shape(sample, 1, sizeof(struct compress_params), SAMPLE_TILES, LZ4_GROUP_SIZE);
}

/* A task that fails may have written anything to its place. */
static void clear_failures(struct sample *sample, struct sample_memory *memory)
{
    const struct decompress_task *tasks =
        sample_at(memory, HOST_SCRATCH, sample->params.decompress.tasks);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        if (tasks[i].failed)
            memset(sample_at(memory, 11, SAMPLE_SLAB_OUTPUT + i * PLACE_BYTES), 0, CHUNK_BYTES);
}

/* In the second, each is cut off. */
static bool make_decompression(struct sample *sample)
{
    plan_compression(sample);
    memset(sample_text(sample, 2) + CHUNK_BYTES * 3 / 4, 0, is_lz4(sample) ? CHUNK_BYTES / 4 : 0);
    sample_run(sample, sample->memory,
               is_lz4(sample) ? KERNEL_LZ4_COMPRESS : KERNEL_DEFLATE_COMPRESS, &sample->params,
               SAMPLE_TILES);
    sample->params.decompress = plan_decompression(sample->memory);
    struct decompress_task *tasks = sample_scratch(sample, SAMPLE_INPUT);
    for (size_t i = 0; sample->number && i < SAMPLE_TILES; i++) {
        tasks[i].head_bytes /= 2;
        tasks[i].tail_bytes = 0;
    }
    sample->normalize = clear_failures;
    return sample_shape(sample, 2, sizeof(struct decompress_params), SAMPLE_TILES, LZ4_GROUP_SIZE);
}

bool sample_lz4_compress(struct sample *sample) __attribute__((alias("make_compression")));
bool sample_deflate_compress(struct sample *sample) __attribute__((alias("make_compression")));
bool sample_lz4_decompress(struct sample *sample) __attribute__((alias("make_decompression")));
bool sample_deflate_decompress(struct sample *sample) __attribute__((alias("make_decompression")));
