/* Samples for LZ4 and Deflate. */
#include <string.h>

#include "kernels/sample.h"

#define PLACE_BYTES (CHUNK_BYTES + 101) /* for a packed tile, or an unpacked one */

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(LZ4_GROUP_SIZE == DEFLATE_GROUP_SIZE, "their launches have one shape");

static bool is_lz4(const struct sample *sample)
{
    return sample->kernel == KERNEL_LZ4_PACK || sample->kernel == KERNEL_LZ4_UNPACK;
}

static void plan_packing(struct sample *sample)
{
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i * PLACE_BYTES;
    sample->params.pack.sizes = SAMPLE_RESULTS;
    sample->params.pack.saving_shift = 3;
}

/* Moves the packed tiles to a slab, and makes a task for each, to unpack it into the other. */
static struct unpack_params plan_unpacking(struct sample_memory *memory)
{
    const struct tile *tiles = sample_at(memory, HOST_SCRATCH, SAMPLE_TABLE);
    uint32_t *sizes = sample_at(memory, HOST_SCRATCH, SAMPLE_RESULTS);
    struct unpack_task *tasks = sample_at(memory, HOST_SCRATCH, SAMPLE_INPUT);
    void *packed = sample_at(memory, HOST_SCRATCH, SAMPLE_OUTPUT);
    memcpy(sample_at(memory, 5, SAMPLE_SLAB_OUTPUT), packed, (size_t)SAMPLE_TILES * PLACE_BYTES);
    memset(packed, 0, (size_t)SAMPLE_TILES * PLACE_BYTES);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++) {
        uint32_t size = (uint32_t)min_u64(sizes[i], PLACE_BYTES), head = i % 2 ? size : size / 3;
        uint32_t place = SAMPLE_SLAB_OUTPUT + i * PLACE_BYTES;
        tasks[i] = (struct unpack_task){
            place, head, place + head, size - head, place, tiles[i].length, 5 | 12 << 8 | 11 << 16,
            1};
        sizes[i] = sizes[i] != 0;
    }
    return (struct unpack_params){SAMPLE_INPUT, SAMPLE_TILES};
}

/* Packed bytes are right if a library gives the tile back. */
static void unpack_again(struct sample *sample, struct sample_memory *memory)
{
    struct unpack_params params = plan_unpacking(memory);
    sample_run(sample, memory, is_lz4(sample) ? KERNEL_LZ4_UNPACK : KERNEL_DEFLATE_UNPACK, &params,
               SAMPLE_TILES);
    memset(sample_at(memory, 5, SAMPLE_SLAB_OUTPUT), 0, (size_t)SAMPLE_TILES * PLACE_BYTES);
    struct unpack_task *tasks = sample_at(memory, HOST_SCRATCH, SAMPLE_INPUT);
    for (size_t i = 0; i < SAMPLE_TILES; i++)
        tasks[i] = (struct unpack_task){.failed = tasks[i].failed};
}

static bool make_packing(struct sample *sample)
{
    plan_packing(sample);
    sample->normalize = unpack_again;
    return sample_shape(sample, 1, sizeof(struct pack_params), SAMPLE_TILES, LZ4_GROUP_SIZE);
}

/* A task that fails may have written anything to its place. */
static void clear_failures(struct sample *sample, struct sample_memory *memory)
{
    const struct unpack_task *tasks = sample_at(memory, HOST_SCRATCH, sample->params.unpack.tasks);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        if (tasks[i].failed)
            memset(sample_at(memory, 11, SAMPLE_SLAB_OUTPUT + i * PLACE_BYTES), 0, CHUNK_BYTES);
}

/* In the second, each is cut off. */
static bool make_unpacking(struct sample *sample)
{
    plan_packing(sample);
    memset(sample_text(sample, 2) + CHUNK_BYTES * 3 / 4, 0, is_lz4(sample) ? CHUNK_BYTES / 4 : 0);
    sample_run(sample, sample->memory, is_lz4(sample) ? KERNEL_LZ4_PACK : KERNEL_DEFLATE_PACK,
               &sample->params, SAMPLE_TILES);
    sample->params.unpack = plan_unpacking(sample->memory);
    struct unpack_task *tasks = sample_scratch(sample, SAMPLE_INPUT);
    for (size_t i = 0; sample->number && i < SAMPLE_TILES; i++) {
        tasks[i].head_bytes /= 2;
        tasks[i].tail_bytes = 0;
    }
    sample->normalize = clear_failures;
    return sample_shape(sample, 2, sizeof(struct unpack_params), SAMPLE_TILES, LZ4_GROUP_SIZE);
}

bool sample_lz4_pack(struct sample *sample) __attribute__((alias("make_packing")));
bool sample_deflate_pack(struct sample *sample) __attribute__((alias("make_packing")));
bool sample_lz4_unpack(struct sample *sample) __attribute__((alias("make_unpacking")));
bool sample_deflate_unpack(struct sample *sample) __attribute__((alias("make_unpacking")));
