/* Another program's memory, as the source or the destination of transfers. */
#pragma once

#include "device/device.h"

#define DEVICE_FOREIGN_SLOTS 512

struct device_foreign {
    char *host;       /* NULL for GPU memory */
    uint64_t address; /* of GPU memory: for copies and device_clear() alone, and never poisoned */
    uint64_t bytes;
    void *buffer; /* private */
};

/* Host memory that stays mapped until it is released. It is pinned if the driver will do that. */
struct device_foreign device_foreign_host(struct device *device, void *memory, uint64_t bytes);

/*
 * Imports an exported CUDA allocation of exactly that size. On success the descriptor is no longer
 * the caller's. -ENOTSUP if no card can import, and -EXDEV if the memory is on none of them.
 */
int device_foreign_import(struct device *device, int fd, uint64_t bytes,
                          struct device_foreign *foreign, struct error *error);

/* Its operations must have been waited for. */
void device_foreign_release(struct device *device, struct device_foreign *foreign);

/* Operations on it are queued between these two, by one thread at a time. */
void device_foreign_begin(struct device *device, const struct device_foreign *foreign,
                          struct device_wait *wait);
void device_foreign_end(struct device *device, const struct device_foreign *foreign,
                        struct device_wait *wait);
