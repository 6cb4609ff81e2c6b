/* What a vramfs_memory is. */
#pragma once

#include <pthread.h>
#include <vramfs/vramfs.h>

#include "base/buf.h"
#include "base/cuda.h"
#include "proto/share.h"

/* OpenCL takes no buffer over a quarter of a GPU, so CUDA memory is made of eighths. */
#define MEMORY_PARTS 8

struct vramfs_memory {
    enum share_kind kind;
    char *address;
    uint64_t bytes;
    uint64_t held_bytes; /* rounded up */
    uint64_t part_bytes; /* of all but the last */
    int fd;              /* the memfd, or the caller's export; or -1 */

    const struct cuda *cuda;
    int device;
    void *context;
    bool reserved; /* the addresses are ours */
    unsigned mapped_parts;
    uint64_t handles[MEMORY_PARTS];

    pthread_rwlock_t lock; /* shared for a transfer; guards `fd` and the next */
    bool detached;
    struct buf registrations; /* see registration.c */
};

static inline uint64_t memory_part_bytes(const struct vramfs_memory *memory, uint64_t part)
{
    return min_u64(memory->part_bytes, memory->held_bytes - part * memory->part_bytes);
}

/* A descriptor for the caller to close, or a negative errno. */
int memory_export(const struct vramfs_memory *memory, unsigned part, struct error *error);

/* memory_cuda.c. After a failure, cuda_memory_close() is still owed. */

int cuda_memory_open(struct vramfs_memory *memory, int device, struct error *error);
int cuda_memory_allocate(struct vramfs_memory *memory, struct error *error);
void cuda_memory_close(struct vramfs_memory *memory);

/* To the memory at `offset` from `host`, or else the other way. It has finished on return. */
int cuda_memory_copy(const struct vramfs_memory *memory, uint64_t offset, void *host, size_t length,
                     bool to_device, struct error *error);
