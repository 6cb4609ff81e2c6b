/*
 * The files of this folder stand in for libcuda. It has two devices of 64 MiB, or of
 * $MOCK_CUDA_MIB, whose memory is the host's. Each process has the devices to itself.
 *
 * $MOCK_CUDA_CARD    OpenCL's device has the first device's size, and its buffers take that memory.
 * $MOCK_CUDA_DIRTY   New shareable memory holds what looks like somebody's old data.
 * $MOCK_CUDA_FAULT   Names a file with a number, which each call that makes, imports or maps
 *                    shareable memory lowers, in any process. The call that brings it to 0 fails.
 */
#pragma once

#include "../../driver_api.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DEVICE_COUNT 2

static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* context.c */

/* Returns 0, or the error of a call that needs a current context. */
int mock_check_context(void);

/* The device of the current context, which mock_check_context() has found. */
int mock_current_device(void);

/* memory.c */

struct region {
    uint64_t start, bytes;
    unsigned type; /* CUDA_HOST_MEMORY, CUDA_DEVICE_MEMORY, or 0 for pageable memory */
    unsigned managed;
    int device;
    bool charged; /* freeing the region gives its bytes back to the device */
};

/* Returns all zeros for an address that the driver does not know. */
struct region mock_find_region(uint64_t address);
void mock_add_region(struct region region);
struct region mock_remove_region(uint64_t start);

/* Takes memory from the device's free bytes, or returns false. */
bool mock_charge(int device, size_t bytes);
void mock_refund(int device, size_t bytes);

/* shareable.c */

/* Counts a call for $MOCK_CUDA_FAULT, and returns whether it must fail. */
bool mock_fault_strikes(void);

/* stream.c */

/* A host function; or else a copy, or a fill if `from` is NULL. */
struct work {
    void (*function)(void *);
    void *to; /* the argument of a host function */
    const void *from;
    size_t bytes;
    unsigned char value;
    bool owns_source; /* `from` is freed after the copy */
};

/* Adds the work to the stream, or to the graph that is being captured from the stream. */
int mock_submit(void *stream, struct work work);

/* As cuStreamSynchronize(), but no graph capture forbids it. */
void mock_await_stream(void *stream);

/* Returns 0, or fails a call that a graph capture forbids, and invalidates the capture. */
int mock_check_unsafe_call(void);
