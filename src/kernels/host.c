#include "kernels/host.h"

#include <stdlib.h>
#include <string.h>

bool host_launch(struct host_launch launch)
{
    struct host *host = malloc(sizeof *host);
    if (!host)
        return false;
    host->launch = launch;
    host->failed = false;
    launch.kernel->run_on_host(host);
    bool done = !host->failed;
    free(host);
    return done;
}

static void transfer(struct host *host, bool writes, uint32_t buffer, uint32_t offset, void *data,
                     size_t length)
{
    if (length && !host->failed)
        host->failed =
            !host->launch.transfer(host->launch.context, writes, buffer, offset, data, length);
}

void host_read(struct host *host, uint32_t buffer, uint32_t offset, void *data, size_t length)
{
    transfer(host, false, buffer, offset, data, length);
    if (host->failed)
        memset(data, 0, length);
}

void host_write(struct host *host, uint32_t buffer, uint32_t offset, const void *data,
                size_t length)
{
    transfer(host, true, buffer, offset, (void *)data, length);
}

struct tile host_tile(struct host *host, const struct job_params *job, size_t index)
{
    struct tile tile = {0};
    HOST_GET(host, job->tiles, index, tile);
    host->failed |= tile.length > CHUNK_BYTES;
    return host->failed ? (struct tile){0} : tile;
}

uint8_t *host_text(struct host *host, struct tile tile, uint8_t text[HOST_BUFFER_BYTES])
{
    size_t stored = min_u64(tile.stored, tile.length);
    host_read(host, tile.flags % LAUNCH_SLABS, tile.offset, text, stored);
    memset(text + stored, 0, tile.length - stored + HOST_TEXT_PADDING);
    return text;
}

bool host_join(struct host *host, struct split_range range)
{
    if ((uint64_t)range.head_bytes + range.tail_bytes > 2 * CHUNK_BYTES)
        return false;
    host_read(host, range.slabs % LAUNCH_SLABS, range.head, host->in, range.head_bytes);
    host_read(host, (range.slabs >> 8) % LAUNCH_SLABS, range.tail, host->in + range.head_bytes,
              range.tail_bytes);
    return true;
}

void host_flush(struct host *host, struct host_stream *stream)
{
    uint32_t length = (uint32_t)min_u64(stream->held, stream->room);
    host_write(host, stream->buffer, stream->offset, host->out, length);
    stream->offset += length;
    stream->room -= length;
    stream->held = 0;
}
