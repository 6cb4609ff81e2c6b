/* LZ4 and Deflate, by their libraries. The compressors' bytes differ from those of the kernels. */
#include <lz4.h>
#include <zlib.h>

#include "kernels/host.h"

#define RAW_DEFLATE (-MAX_WBITS)
#define MEMORY_LEVEL 8

/* What inflate() adds up in data_type. */
#define SPARE_BITS 63
#define IN_FINAL_BLOCK 64
#define BETWEEN_BLOCKS 128

/* Each compresses `in` to `out`, and returns the size; or 0 if `room` is too little. */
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

void host_lz4_compress(struct host *host)
{
    compress_tiles(host, compress_lz4);
}

void host_deflate_compress(struct host *host)
{
    compress_tiles(host, compress_deflate);
}

/* Each decompresses `in` to `out`, and returns whether that gave `length` bytes. */
typedef bool decompressor(struct host *host, uint32_t size, uint32_t length);

static void decompress_tasks(struct host *host, decompressor *decompress)
{
    const struct decompress_params *params = host->launch.params;
    for (size_t i = 0; i < host->launch.groups; i++) {
        struct decompress_task task = {0};
        HOST_GET(host, params->tasks, i, task);
        struct xxh32_range pieces = {task.head, task.head_bytes, task.tail, task.tail_bytes,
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

void host_lz4_decompress(struct host *host)
{
    decompress_tasks(host, decompress_lz4);
}

void host_deflate_decompress(struct host *host)
{
    decompress_tasks(host, decompress_deflate);
}
