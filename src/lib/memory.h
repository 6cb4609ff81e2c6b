/* The inside of struct vramfs_memory, which the public header keeps opaque. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <vramfs/vramfs.h>

#include "base/buf.h"
#include "os/cuda.h"
#include "proto/share.h"

/* OpenCL takes no buffer over a quarter of a GPU, so CUDA memory is made of eighths. */
#define MEMORY_PARTS 8

struct vramfs_memory {
    enum share_kind kind;
    char *address;
    uint64_t bytes;
    uint64_t held_bytes; /* `bytes`, rounded up to what was allocated */
    uint64_t part_bytes; /* the size of each part but the last */
    int fd;              /* the memfd, or the caller's export; or -1 */

    const struct cuda *cuda;
    int device;
    void *context;
    bool reserved; /* we reserved the address range, and must free it */
    unsigned mapped_parts;
    bool imported; /* the parts are a file's own memory, and have no handles */
    uint64_t handles[MEMORY_PARTS];

    pthread_rwlock_t lock; /* held shared during a transfer; guards `fd` and the fields below */
    atomic_bool detached;
    struct buf registrations; /* see registration.c */

    /* Memory that the daemon cannot reach is filled through a buffer that it can; see staging.h. */
    bool staged;
    uint64_t staging_bytes;       /* the size of the buffer, and so of a batch */
    pthread_mutex_t staging_lock; /* held while `staging` is in use; taken before `lock` */
    struct vramfs_memory *staging;
    pid_t staging_pid; /* of the process that made `staging` */
};

static inline uint64_t memory_part_bytes(const struct vramfs_memory *memory, uint64_t part)
{
    return min_u64(memory->part_bytes, memory->held_bytes - part * memory->part_bytes);
}

/* Returns a descriptor of that part of the memory, which the caller closes, or a negative errno. */
int memory_export(const struct vramfs_memory *memory, unsigned part, struct error *error);

/*
 * As vramfs_alloc_cuda(), but for a CUDA device handle, and it starts no context and waits for
 * none. The caller must let its GPU work on the memory finish before freeing it.
 */
int memory_alloc_without_context(int device, size_t bytes, struct vramfs_memory **memory,
                                 struct error *error);

/* Opens the CUDA device, for memory that has no address yet. */
int memory_open_cuda(int device, size_t bytes, struct vramfs_memory **memory, struct error *error);

/* Makes a buffer of the same kind as `memory`, and on its device, that the daemon can reach. */
int memory_alloc_like(const struct vramfs_memory *memory, size_t bytes, struct vramfs_memory **out,
                      struct error *error);

/* These are in memory_cuda.c. Call cuda_memory_close() even after a failure. */

int cuda_memory_open(struct vramfs_memory *memory, int device, struct error *error);
int cuda_memory_allocate(struct vramfs_memory *memory, struct error *error);

/* Returns a descriptor of an exported allocation, which the caller closes, or a negative errno. */
typedef int memory_part_source(void *context, uint64_t part, struct error *error);

/*
 * Maps another process's allocations end to end, read-only. The caller has set `held_bytes` and
 * `part_bytes`.
 */
int cuda_memory_import(struct vramfs_memory *memory, memory_part_source *source, void *context,
                       struct error *error);
void cuda_memory_close(struct vramfs_memory *memory);

/*
 * Copies from `host` to the memory at `offset` if `to_device`, and otherwise the other way. The
 * copy has finished on return.
 */
int cuda_memory_copy(const struct vramfs_memory *memory, uint64_t offset, void *host, size_t length,
                     bool to_device, struct error *error);

/* The size of the whole GPU that the memory is on, or 0 if CUDA does not tell. */
uint64_t cuda_memory_device_bytes(const struct vramfs_memory *memory);

/* A copy between two addresses, of which either may be in `memory`. */
struct memory_move {
    char *to;
    const char *from;
    uint64_t bytes;
};

/* Carries out copies on the memory's device. They have finished on return. */
int cuda_memory_move(const struct vramfs_memory *memory, const struct memory_move *moves,
                     size_t count, struct error *error);
