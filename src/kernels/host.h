/*
 * The kernels again, in plain C. Each takes the same launch and has the same effect; see abi.h.
 * They give the answers that a device is tested against, and do its work where it fails.
 */
#pragma once

#include <string.h>

#include "base/base.h"
#include "common/abi.h"
#include "kernels/kernel.h"

/* A launch's buffers are its slabs, and then scratch. */
#define HOST_SCRATCH LAUNCH_SLABS

#define HOST_BUFFER_BYTES (2 * CHUNK_BYTES + 64)
#define HOST_TEXT_PADDING 2048U

/* Moves bytes between `data` and a buffer. Returns false if it could not. */
typedef bool host_transfer(void *context, bool writes, uint32_t buffer, uint32_t offset, void *data,
                           size_t length);

struct host_launch {
    const struct kernel *kernel;
    const void *params;
    size_t groups;
    host_transfer *transfer;
    void *context;
};

/* Returns false if a transfer failed, or there was no memory. */
bool host_launch(struct host_launch launch);

/* For the files that define kernels */

struct host {
    struct host_launch launch;
    bool failed; /* then reads give zeros, and nothing is written */
    _Alignas(16) uint8_t in[HOST_BUFFER_BYTES], out[HOST_BUFFER_BYTES];
};

void host_read(struct host *host, uint32_t buffer, uint32_t offset, void *data, size_t length);
void host_write(struct host *host, uint32_t buffer, uint32_t offset, const void *data,
                size_t length);

/* Item `index` of an array in scratch. */
#define HOST_GET(host, array, index, item)                                                         \
    host_read(host, HOST_SCRATCH, (uint32_t)((array) + (index) * sizeof(item)), &(item),           \
              sizeof(item))
#define HOST_PUT(host, array, index, item)                                                         \
    host_write(host, HOST_SCRATCH, (uint32_t)((array) + (index) * sizeof(item)), &(item),          \
               sizeof(item))

/* The launch fails if it is longer than a chunk. */
struct tile host_tile(struct host *host, const struct job_params *job, size_t index);

/* Puts a tile's bytes in `text`, and HOST_TEXT_PADDING zeros after them. */
uint8_t *host_text(struct host *host, struct tile tile, uint8_t text[HOST_BUFFER_BYTES]);

/* Joins the two pieces of a task or a range in `in`. Returns false if they are too long for it. */
bool host_join(struct host *host, struct split_range range);

/* Output in order, which is gathered in `out`. */
struct host_stream {
    uint32_t buffer, offset;
    uint32_t room; /* what comes after that is left out */
    uint32_t held;
};

void host_flush(struct host *host, struct host_stream *stream);

/* At most 64 bytes. */
static inline void host_emit(struct host *host, struct host_stream *stream, const void *data,
                             uint32_t length)
{
    memcpy(host->out + stream->held, data, length);
    stream->held += length;
    if (stream->held > HOST_BUFFER_BYTES - 64)
        host_flush(host, stream);
}
