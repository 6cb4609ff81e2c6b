#include "cmd/vramfs/compress_bench.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "device/device.h"
#include "kernels/builtin.h"

#define CHUNKS 2048U
#define SAMPLE_BYTES ((uint64_t)CHUNKS * CHUNK_BYTES)
#define RUNS 5
#define COMPILE_TIME (300 * SECOND)

/*
 * The sample lies at the start of the device's memory. Scratch holds the tiles, the compressed
 * sizes, the compressed blocks and their decompressed copies, at the addresses named *_at.
 */
struct bench {
    struct device *device;
    struct device_wait wait;
    uint32_t count;
    uint64_t tiles_at, sizes_at, compressed_at, decompressed_at;
    struct slab_set slabs;
    struct tile tiles[CHUNKS];
    uint32_t sizes[CHUNKS];
    char sample[SAMPLE_BYTES];
    char chunk[CHUNK_BYTES];
};

static uint64_t compress(struct bench *bench)
{
    struct device *device = bench->device;
    struct compress_params params = {
        .job = {.tiles = device_scratch_offset(device, bench->tiles_at),
                .tile_count = bench->count,
                .output = device_scratch_offset(device, bench->compressed_at),
                .output_bytes = SAMPLE_BYTES},
        .sizes = device_scratch_offset(device, bench->sizes_at),
        .saving_shift = 3,
    };
    struct device_launch launch = {&kernel_lz4_compress, &bench->slabs, &params,
                                   sizeof params,        bench->count,  LZ4_GROUP_SIZE,
                                   .local_bytes = 0};
    device_launch(device, &launch, &bench->wait);
    device_read(device, bench->sizes_at, bench->sizes, bench->count * sizeof(uint32_t),
                &bench->wait);
    device_wait(device, &bench->wait);
    return (uint64_t)bench->count * CHUNK_BYTES;
}

static uint64_t decompress(struct bench *bench)
{
    uint64_t bytes = 0;
    for (uint64_t i = 0; i < bench->count; i++) {
        struct device_blob blob = {.head = bench->compressed_at + i * CHUNK_BYTES,
                                   .head_bytes = bench->sizes[i]};
        if (!blob.head_bytes)
            continue;
        device_decompress(bench->device, bench->decompressed_at + i * CHUNK_BYTES, blob,
                          CHUNK_BYTES, &bench->wait);
        bytes += CHUNK_BYTES;
    }
    device_wait(bench->device, &bench->wait);
    return bytes;
}

/* The median rate, in GB/s of uncompressed data. */
static double measure(struct bench *bench, uint64_t (*step)(struct bench *))
{
    uint64_t times[RUNS], bytes = 0;
    for (size_t i = 0; i < RUNS; i++) {
        uint64_t started = clock_now();
        bytes = step(bench);
        times[i] = clock_now() - started;
    }
    qsort(times, RUNS, sizeof *times, compare_u64);
    size_t middle = RUNS / 2;
    return (double)bytes / (double)times[middle];
}

static bool matches_sample(struct bench *bench)
{
    for (uint64_t i = 0; i < bench->count; i++) {
        device_read(bench->device, bench->decompressed_at + i * CHUNK_BYTES, bench->chunk,
                    CHUNK_BYTES, &bench->wait);
        if (device_wait(bench->device, &bench->wait) ||
            (bench->sizes[i] &&
             memcmp(bench->chunk, bench->sample + i * CHUNK_BYTES, CHUNK_BYTES) != 0))
            return false;
    }
    return true;
}

static int prepare(struct bench *bench, struct error *error)
{
    struct device *device = bench->device;
    struct device_sizing sizing = {.bytes = SAMPLE_BYTES, .extra_scratch = 2 * SAMPLE_BYTES};
    int status = device_commit(device, sizing, error);
    if (status)
        return status;
    device_compile(device);
    if (device_await_kernel(device, &kernel_lz4_compress, COMPILE_TIME) ||
        device_await_kernel(device, &kernel_lz4_decompress, COMPILE_TIME) ||
        !device_runs_kernel(device, &kernel_lz4_compress) ||
        !device_runs_kernel(device, &kernel_lz4_decompress))
        return error_set(error, -EIO, "%s cannot run the LZ4 kernels", device_info(device)->name);
    bench->tiles_at = device_scratch(device);
    bench->sizes_at = bench->tiles_at + sizeof bench->tiles;
    bench->compressed_at = device_scratch(device) + DEVICE_SCRATCH_BYTES;
    bench->decompressed_at = bench->compressed_at + SAMPLE_BYTES;
    for (uint32_t i = 0; i < bench->count; i++) {
        struct tile *tile = &bench->tiles[i];
        *tile =
            (struct tile){.stored = CHUNK_BYTES, .length = CHUNK_BYTES, .note = i * CHUNK_BYTES};
        tile->flags = (uint32_t)device_locate(device, &bench->slabs, tile->note, &tile->offset);
    }
    device_upload(device, 0, bench->sample, (size_t)bench->count * CHUNK_BYTES, &bench->wait);
    device_upload(device, bench->tiles_at, bench->tiles, sizeof bench->tiles, &bench->wait);
    device_wait(device, &bench->wait);
    return 0;
}

static int load_sample(struct bench *bench, const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    bench->count = file ? (uint32_t)fread(bench->sample, CHUNK_BYTES, CHUNKS, file) : 0;
    int status = 0;
    if (!file || ferror(file))
        status = error_set(error, -EIO, "cannot read %s: %s", path, strerror(errno));
    else if (!bench->count)
        status = error_set(error, -EINVAL, "%s is too short: give a file of 64K or more", path);
    if (file)
        fclose(file);
    return status;
}

static int report(struct bench *bench, FILE *out, struct error *error)
{
    const struct device_info *info = device_info(bench->device);
    double compress_rate = measure(bench, compress), decompress_rate = measure(bench, decompress);
    if (!matches_sample(bench))
        return error_set(error, -EIO,
                         "the kernels failed or gave wrong bytes: do not use --compress on %s",
                         info->name);
    fprintf(out, "device %s\ndevice_type %s\nchunks %u\npack_gbps %.3f\nunpack_gbps %.3f\n",
            info->name, info->gpu ? "gpu" : "cpu", bench->count, compress_rate, decompress_rate);
    return 0;
}

int compress_bench(const char *spec, const char *path, FILE *out, struct error *error)
{
    struct bench *bench = calloc(1, sizeof *bench);
    if (!bench)
        return error_no_memory(error);
    int status = load_sample(bench, path, error);
    if (!status)
        status = device_open(spec, &bench->device, error);
    if (!status)
        status = prepare(bench, error);
    if (!status)
        status = report(bench, out, error);
    device_close(bench->device);
    free(bench);
    return status;
}
