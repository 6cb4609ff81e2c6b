/*
 * *Foreign* memory is another program's memory, on the host or on a GPU, that serves as the source
 * or the destination of transfers.
 */
#pragma once

#include "device/device.h"

#define DEVICE_FOREIGN_SLOTS 512

struct device_foreign {
    char *host; /* NULL for GPU memory */
    /*
     * The device address of GPU memory. Use it only for copies and device_clear(). It is never
     * poisoned.
     */
    uint64_t address;
    uint64_t bytes;
    void *buffer; /* private */
};

/*
 * Wraps host memory, which the caller keeps mapped until device_foreign_release(). The memory is
 * pinned if the driver allows that.
 */
struct device_foreign device_foreign_host(struct device *device, void *memory, uint64_t bytes);

/*
 * Imports the exported CUDA allocation behind `fd`, which must have exactly `bytes`. On success
 * this takes over the descriptor. Returns -ENOTSUP if no card can import memory, and -EXDEV if the
 * allocation is on none of the cards.
 */
int device_foreign_import(struct device *device, int fd, uint64_t bytes,
                          struct device_foreign *foreign, struct error *error);

/* All operations on the memory must have been waited for. */
void device_foreign_release(struct device *device, struct device_foreign *foreign);

/*
 * Queue operations on foreign memory only between these two calls, which acquire it for OpenCL and
 * release it again. Only one thread at a time may be between them for the same memory.
 */
void device_foreign_begin(struct device *device, const struct device_foreign *foreign,
                          struct device_wait *wait);
void device_foreign_end(struct device *device, const struct device_foreign *foreign,
                        struct device_wait *wait);
