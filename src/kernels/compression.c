/*
 * The host versions and tests of the LZ4, Deflate and zstd kernels, built on their libraries. The
 * libraries do not compress to the same bytes as the kernels do.
 */
#include <lz4.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "kernels/builtin.h"
#include "kernels/sample.h"

#define RAW_DEFLATE (-MAX_WBITS)
#define MEMORY_LEVEL 8

/* The bit fields that inflate() reports in z_stream.data_type. */
#define SPARE_BITS 63
#define IN_FINAL_BLOCK 64
#define BETWEEN_BLOCKS 128

/* Compresses host->in to host->out. Returns the size, or 0 if the result does not fit in `room`. */
typedef uint32_t compressor(struct host *host, uint32_t length, uint32_t room);

static void compress_tiles(struct host *host, compressor *compress)
{
    const struct compress_params *params = host->launch.params;
    for (size_t i = 0; i < host->launch.groups; i++) {
        struct tile tile = host_tile(host, &params->job, i);
        host_text(host, tile, host->in);
        uint32_t size =
            compress(host, tile.length, (uint32_t)sub_or_zero(params->job.output_bytes, tile.note));
        host_write(host, HOST_SCRATCH, params->job.output + tile.note, host->out, size);
        HOST_PUT(host, params->sizes, i, size);
    }
}

static uint32_t compress_lz4(struct host *host, uint32_t length, uint32_t room)
{
    const struct compress_params *params = host->launch.params;
    int size = LZ4_compress_default((const char *)host->in, (char *)host->out, (int)length,
                                    HOST_BUFFER_BYTES);
    return (uint32_t)size <= min_u64(length - (length >> params->saving_shift), room)
               ? (uint32_t)size
               : 0;
}

static uint32_t deflate_at(struct host *host, uint32_t length, int level)
{
    z_stream stream = {host->in, length, .next_out = host->out, .avail_out = HOST_BUFFER_BYTES};
    if (deflateInit2(&stream, level, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) ||
        deflate(&stream, Z_SYNC_FLUSH))
        host->failed = true;
    deflateEnd(&stream);
    return HOST_BUFFER_BYTES - stream.avail_out;
}

static uint32_t compress_deflate(struct host *host, uint32_t length, uint32_t room)
{
    if (room < DEFLATE_BOUND(length))
        return 0;
    uint32_t size = deflate_at(host, length, Z_BEST_SPEED);
    return size <= DEFLATE_BOUND(length) ? size : deflate_at(host, length, Z_NO_COMPRESSION);
}

static uint32_t compress_zstd(struct host *host, uint32_t length, uint32_t room)
{
    if (room < ZSTD_BOUND(length))
        return 0;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    size_t size = 0;
    if (context && !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1)) &&
        !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1)))
        size = ZSTD_compress2(context, host->out, HOST_BUFFER_BYTES, host->in, length);
    ZSTD_freeCCtx(context);
    host->failed |= !size || size > ZSTD_BOUND(length);
    return host->failed ? 0 : (uint32_t)size;
}

static void host_zstd_compress(struct host *host)
{
    compress_tiles(host, compress_zstd);
}

static void host_lz4_compress(struct host *host)
{
    compress_tiles(host, compress_lz4);
}

static void host_deflate_compress(struct host *host)
{
    compress_tiles(host, compress_deflate);
}

/* Decompresses host->in to host->out. Returns whether that gave `length` bytes. */
typedef bool decompressor(struct host *host, uint32_t size, uint32_t length);

static void decompress_tasks(struct host *host, decompressor *decompress)
{
    const struct decompress_params *params = host->launch.params;
    for (size_t i = 0; i < host->launch.groups; i++) {
        struct decompress_task task = {0};
        HOST_GET(host, params->tasks, i, task);
        struct split_range pieces = {task.head, task.head_bytes, task.tail, task.tail_bytes,
                                     task.slabs};
        if (task.length > CHUNK_BYTES || !host_join(host, pieces) ||
            !decompress(host, task.head_bytes + task.tail_bytes, task.length))
            continue;
        host_write(host, (task.slabs >> 16) % LAUNCH_SLABS, task.to, host->out, task.length);
        task.failed = 0;
        HOST_PUT(host, params->tasks, i, task);
    }
}

static bool decompress_lz4(struct host *host, uint32_t size, uint32_t length)
{
    return LZ4_decompress_safe_partial((const char *)host->in, (char *)host->out, (int)size,
                                       (int)length, (int)length) == (int)length;
}

static bool decompress_deflate(struct host *host, uint32_t size, uint32_t length)
{
    z_stream stream = {host->in, size, .next_out = host->out, .avail_out = length + 1};
    int status = inflateInit2(&stream, RAW_DEFLATE);
    bool ended = false;
    for (uint32_t blocks = 0; !status && !ended && blocks < DEFLATE_MOST_BLOCKS; blocks++) {
        status = inflate(&stream, Z_BLOCK);
        int state = stream.data_type & (SPARE_BITS | IN_FINAL_BLOCK | BETWEEN_BLOCKS);
        ended = !status && !stream.avail_in && state == BETWEEN_BLOCKS;
    }
    host->failed |= status == Z_MEM_ERROR;
    inflateEnd(&stream);
    return ended && stream.total_out == length;
}

static void host_lz4_decompress(struct host *host)
{
    decompress_tasks(host, decompress_lz4);
}

static void host_deflate_decompress(struct host *host)
{
    decompress_tasks(host, decompress_deflate);
}

/* A frame may be longer than the host's own buffers. */
static bool decompress_frame(struct host *host, struct decompress_task task, char *frame)
{
    char *contents = frame + ZSTD_MOST_BYTES;
    host_read(host, task.slabs % LAUNCH_SLABS, task.head, frame, task.head_bytes);
    if (ZSTD_findFrameCompressedSize(frame, task.head_bytes) != task.head_bytes)
        return false;
    size_t length = ZSTD_decompress(contents, task.length, frame, task.head_bytes);
    host->failed |= ZSTD_getErrorCode(length) == ZSTD_error_memory_allocation;
    if (length == task.length)
        host_write(host, (task.slabs >> 16) % LAUNCH_SLABS, task.to, contents, length);
    return length == task.length;
}

static void host_zstd_decompress(struct host *host)
{
    const struct decompress_params *params = host->launch.params;
    char *room = malloc(ZSTD_MOST_BYTES + ZSTD_MOST_LENGTH);
    host->failed |= !room;
    for (size_t i = 0; room && i < host->launch.groups; i++) {
        struct decompress_task task = {0};
        HOST_GET(host, params->tasks, i, task);
        if (task.tail_bytes || task.head_bytes > ZSTD_MOST_BYTES ||
            task.length > ZSTD_MOST_LENGTH || !decompress_frame(host, task, room))
            continue;
        task.failed = 0;
        HOST_PUT(host, params->tasks, i, task);
    }
    free(room);
}

/* The known-answer tests */

#define PLACE_BYTES (CHUNK_BYTES + 101) /* room for one tile, compressed or not */

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(LZ4_GROUP_SIZE == DEFLATE_GROUP_SIZE && LZ4_GROUP_SIZE == ZSTD_GROUP_SIZE,
               "their launches have one shape");

struct kernel_pair {
    const struct kernel *compress, *decompress;
};

static struct kernel_pair pair_of(const struct sample *sample)
{
    static const struct kernel_pair pairs[] = {
        {&kernel_lz4_compress, &kernel_lz4_decompress},
        {&kernel_deflate_compress, &kernel_deflate_decompress},
        {&kernel_zstd_compress, &kernel_zstd_decompress}};
    size_t i = 0;
    while (i + 1 < ARRAY_LEN(pairs) && sample->kernel != pairs[i].compress &&
           sample->kernel != pairs[i].decompress)
        i++;
    return pairs[i];
}

static bool is_zstd(const struct sample *sample)
{
    return pair_of(sample).compress == &kernel_zstd_compress;
}

/* The last quarter of the noise becomes zeros. For zstd, the rest gets skewed, so that it has
 * codes. */
static void make_noise_compressible(struct sample *sample)
{
    uint8_t *noise = sample_text(sample, 2);
    for (uint32_t i = 0; is_zstd(sample) && i < CHUNK_BYTES - 1; i++)
        noise[i] &= noise[i + 1];
    memset(noise + CHUNK_BYTES * 3 / 4, 0, CHUNK_BYTES / 4);
}

static void plan_compression(struct sample *sample)
{
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        sample_tiles(sample)[i].note = i * PLACE_BYTES & (is_zstd(sample) ? ~3U : ~0U);
    SAMPLE_PARAMS(sample, compress_params).sizes = SAMPLE_RESULTS;
    SAMPLE_PARAMS(sample, compress_params).saving_shift = 3;
}

/*
 * Moves the compressed tiles to one slab buffer, and makes a task for each that decompresses it
 * into the other.
 */
static struct decompress_params plan_decompression(const struct sample *sample,
                                                   struct sample_memory *memory)
{
    const struct tile *tiles = sample_at(memory, HOST_SCRATCH, SAMPLE_TABLE);
    uint32_t *sizes = sample_at(memory, HOST_SCRATCH, SAMPLE_RESULTS);
    struct decompress_task *tasks = sample_at(memory, HOST_SCRATCH, SAMPLE_INPUT);
    void *compressed = sample_at(memory, HOST_SCRATCH, SAMPLE_OUTPUT);
    memcpy(sample_at(memory, 5, SAMPLE_SLAB_OUTPUT), compressed,
           (size_t)SAMPLE_TILES * PLACE_BYTES);
    memset(compressed, 0, (size_t)SAMPLE_TILES * PLACE_BYTES);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++) {
        uint32_t size = (uint32_t)min_u64(sizes[i], PLACE_BYTES),
                 head = i % 2 || is_zstd(sample) ? size : size / 3;
        uint32_t from = SAMPLE_SLAB_OUTPUT + tiles[i].note,
                 to = SAMPLE_SLAB_OUTPUT + i * PLACE_BYTES;
        tasks[i] = (struct decompress_task){
            from, head, from + head, size - head, to, tiles[i].length, 5 | 12 << 8 | 11 << 16, 1};
        sizes[i] = sizes[i] != 0;
    }
    return (struct decompress_params){SAMPLE_INPUT, SAMPLE_TILES};
}

/* Compressed output counts as correct if the library decompresses it to the original tile. */
static void decompress_again(struct sample *sample, struct sample_memory *memory)
{
    struct decompress_params params = plan_decompression(sample, memory);
    sample_run(sample, memory, pair_of(sample).decompress, &params, SAMPLE_TILES);
    memset(sample_at(memory, 5, SAMPLE_SLAB_OUTPUT), 0, (size_t)SAMPLE_TILES * PLACE_BYTES);
    struct decompress_task *tasks = sample_at(memory, HOST_SCRATCH, SAMPLE_INPUT);
    for (size_t i = 0; i < SAMPLE_TILES; i++)
        tasks[i] = (struct decompress_task){.failed = tasks[i].failed};
}

static bool make_compression(struct sample *sample)
{
    plan_compression(sample);
    if (sample->number)
        make_noise_compressible(sample);
    sample->normalize = decompress_again;
    return sample_shape(sample, is_zstd(sample) ? 2 : 1, sizeof(struct compress_params),
                        SAMPLE_TILES, LZ4_GROUP_SIZE);
}

/* A task that fails may have written anything to its destination, so that is not compared. */
static void clear_failures(struct sample *sample, struct sample_memory *memory)
{
    const struct decompress_task *tasks =
        sample_at(memory, HOST_SCRATCH, SAMPLE_PARAMS(sample, decompress_params).tasks);
    for (uint32_t i = 0; i < SAMPLE_TILES; i++)
        if (tasks[i].failed)
            memset(sample_at(memory, 11, SAMPLE_SLAB_OUTPUT + i * PLACE_BYTES), 0, CHUNK_BYTES);
}

/* Sample 0 has valid blocks. In sample 1 every block is truncated. */
static bool make_decompression(struct sample *sample)
{
    plan_compression(sample);
    if (sample->kernel != &kernel_deflate_decompress)
        make_noise_compressible(sample);
    sample_run(sample, sample->memory, pair_of(sample).compress, sample->params, SAMPLE_TILES);
    SAMPLE_PARAMS(sample, decompress_params) = plan_decompression(sample, sample->memory);
    struct decompress_task *tasks = sample_scratch(sample, SAMPLE_INPUT);
    for (size_t i = 0; sample->number && i < SAMPLE_TILES; i++) {
        tasks[i].head_bytes /= 2;
        tasks[i].tail_bytes = 0;
    }
    sample->normalize = clear_failures;
    return sample_shape(sample, 2, sizeof(struct decompress_params), SAMPLE_TILES, LZ4_GROUP_SIZE);
}

extern const char cl_source_lz4_compress[], cl_source_lz4_decompress[],
    cl_source_deflate_compress[], cl_source_deflate_decompress[], cl_source_zstd_compress[],
    cl_source_zstd_decompress[];

const struct kernel kernel_lz4_compress = {KERNEL_IN(lz4_compress, lz4_compress), host_lz4_compress,
                                           make_compression, .eager = false};
const struct kernel kernel_lz4_decompress = {KERNEL_IN(lz4_decompress, lz4_decompress),
                                             host_lz4_decompress, make_decompression,
                                             .eager = false};
const struct kernel kernel_deflate_compress = {KERNEL_IN(deflate_compress, deflate_compress),
                                               host_deflate_compress, make_compression,
                                               .eager = false};
const struct kernel kernel_deflate_decompress = {KERNEL_IN(deflate_decompress, deflate_decompress),
                                                 host_deflate_decompress, make_decompression,
                                                 .eager = false};
const struct kernel kernel_zstd_compress = {KERNEL_IN(zstd_compress, zstd_compress),
                                            host_zstd_compress, make_compression, .eager = false};
const struct kernel kernel_zstd_decompress = {KERNEL_IN(zstd_decompress, zstd_decompress),
                                              host_zstd_decompress, make_decompression,
                                              .eager = false};
