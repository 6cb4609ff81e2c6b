/*
 * Support for the host versions of the kernels. Every OpenCL kernel has a version in plain C that
 * takes the same launch and has the same effect; see common/abi.h. It gives the answers that a
 * device is tested against, and does the work where the device's kernel cannot be used.
 */
#pragma once

#include <string.h>

#include "base/base.h"
#include "common/abi.h"
#include "kernels/kernel.h"

/* A launch's buffers are numbered: first its slabs, and then scratch. */
#define HOST_SCRATCH LAUNCH_SLABS

#define HOST_BUFFER_BYTES (2 * CHUNK_BYTES + 64)
#define HOST_TEXT_PADDING 2048U

/*
 * Copies bytes from `data` to a launch's buffer if `writes`, and otherwise the other way. This is a
 * host kernel's only access to device memory. Returns false on failure.
 */
typedef bool host_transfer(void *context, bool writes, uint32_t buffer, uint32_t offset, void *data,
                           size_t length);

struct host_launch {
    const struct kernel *kernel;
    const void *params;
    size_t groups;
    host_transfer *transfer;
    void *context;
};

/* Runs the kernel's host version. Returns false if a transfer failed or memory ran out. */
bool host_launch(struct host_launch launch);

/* For the files that define kernels */

/* The state of one launch on the host. `in` and `out` are working buffers for the kernel. */
struct host {
    struct host_launch launch;
    bool failed; /* once set, reads give zeros and writes do nothing */
    _Alignas(16) uint8_t in[HOST_BUFFER_BYTES], out[HOST_BUFFER_BYTES];
};

void host_read(struct host *host, uint32_t buffer, uint32_t offset, void *data, size_t length);
void host_write(struct host *host, uint32_t buffer, uint32_t offset, const void *data,
                size_t length);

/* Read or write `item` as element `index` of the array at offset `array` in scratch. */
#define HOST_GET(host, array, index, item)                                                         \
    host_read(host, HOST_SCRATCH, (uint32_t)((array) + (index) * sizeof(item)), &(item),           \
              sizeof(item))
#define HOST_PUT(host, array, index, item)                                                         \
    host_write(host, HOST_SCRATCH, (uint32_t)((array) + (index) * sizeof(item)), &(item),          \
               sizeof(item))

/* Fetches tile `index` of a job's table. A tile that is longer than a chunk fails the launch. */
struct tile host_tile(struct host *host, const struct job_params *job, size_t index);

/* Puts a tile's bytes in `text`, and HOST_TEXT_PADDING zeros after them. */
uint8_t *host_text(struct host *host, struct tile tile, uint8_t text[HOST_BUFFER_BYTES]);

/*
 * Reads the two pieces of a range, end to end, into host->in. Returns false if they are too long
 * for it.
 */
bool host_join(struct host *host, struct split_range range);

/* Sequential output to a launch's buffer. Bytes collect in host->out until they are flushed. */
struct host_stream {
    uint32_t buffer, offset;
    uint32_t room; /* bytes that may still be written; any more are discarded */
    uint32_t held; /* bytes waiting in host->out */
};

void host_flush(struct host *host, struct host_stream *stream);

/* Appends at most 64 bytes to the stream. */
static inline void host_emit(struct host *host, struct host_stream *stream, const void *data,
                             uint32_t length)
{
    memcpy(host->out + stream->held, data, length);
    stream->held += length;
    if (stream->held > HOST_BUFFER_BYTES - 64)
        host_flush(host, stream);
}
