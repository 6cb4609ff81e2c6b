#include "lib/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/size.h"
#include "base/sync.h"
#include "lib/registration.h"
#include "lib/report.h"

/* A signal undoes a whole fallocate, so under a frequent timer a long one would never end. */
#define ALLOCATION_STEP MIB

/* The host's staging buffer is the smaller, since registering it takes time for each page. */
#define STAGING_CUDA_BYTES (256 * MIB)
#define STAGING_HOST_BYTES (32 * MIB)

static int create(enum share_kind kind, size_t bytes, struct vramfs_memory **out,
                  struct error *error)
{
    struct vramfs_memory *memory = *out = bytes <= INT64_MAX / 2 ? calloc(1, sizeof *memory) : NULL;
    if (!memory)
        return error_no_memory(error);
    *memory = (struct vramfs_memory){kind, .bytes = bytes, .fd = -1};
    memory->held_bytes = memory->part_bytes = bytes;
    sync_rwlock_init(&memory->lock);
    pthread_mutex_init(&memory->staging_lock, NULL);
    return 0;
}

static int free_on_failure(struct vramfs_memory **memory, int status)
{
    if (status) {
        vramfs_memory_free(*memory);
        *memory = NULL;
    }
    return status;
}

static int finish(struct vramfs_memory **memory, int status, const struct error *error)
{
    return (int)report_result(free_on_failure(memory, status), error);
}

/*
 * Returns a positive errno. A memfd has no size limit of its own, and too large a one would wake
 * the OOM killer.
 */
static int map_memfd(struct vramfs_memory *memory)
{
    struct sysinfo machine;
    if (!sysinfo(&machine) && memory->held_bytes / machine.mem_unit >= machine.totalram)
        return ENOMEM;
    struct rlimit limit; /* a memfd counts as a file, and SIGXFSZ would kill the caller */
    if (!getrlimit(RLIMIT_FSIZE, &limit) && memory->held_bytes > limit.rlim_cur)
        return EFBIG;
    memory->fd = memfd_create("vramfs", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory->fd < 0)
        return errno;
    for (uint64_t at = 0; at < memory->held_bytes; at += ALLOCATION_STEP) {
        off_t length = (off_t)min_u64(memory->held_bytes - at, ALLOCATION_STEP);
        if (TEMP_FAILURE_RETRY(fallocate(memory->fd, 0, (off_t)at, length)))
            return errno;
    }
    if (fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return errno;
    void *address =
        mmap(NULL, memory->held_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);
    memory->address = address == MAP_FAILED ? NULL : address;
    return memory->address ? 0 : errno;
}

static int alloc_host(size_t bytes, struct vramfs_memory **memory, struct error *error)
{
    int status = create(SHARE_HOST, bytes, memory, error);
    if (!status) {
        (*memory)->held_bytes = (*memory)->part_bytes =
            round_up(max_u64(bytes, 1), (uint64_t)sysconf(_SC_PAGESIZE));
        status = -map_memfd(*memory);
        error_format(error, "cannot allocate shared host memory of size %s: %s%s",
                     size_format(bytes).text, strerror(-status),
                     status == -EFBIG ? "; raise 'ulimit -f'" : "");
    }
    return free_on_failure(memory, status);
}

int vramfs_alloc_host(size_t bytes, struct vramfs_memory **memory)
{
    struct error error;
    return (int)report_result(alloc_host(bytes, memory, &error), &error);
}

int vramfs_wrap_host(void *address, size_t bytes, struct vramfs_memory **memory)
{
    struct error error;
    int status = create(SHARE_HOST, bytes, memory, &error);
    if (!status) {
        (*memory)->address = address;
        (*memory)->staged = true;
        (*memory)->staging_bytes = min_u64(bytes, STAGING_HOST_BYTES);
    }
    return finish(memory, status, &error);
}

int memory_alloc_without_context(int device, size_t bytes, struct vramfs_memory **memory,
                                 struct error *error)
{
    int status = create(SHARE_CUDA, bytes, memory, error);
    if (!status) {
        (*memory)->device = device;
        (*memory)->cuda = cuda_load(error);
        status = (*memory)->cuda ? cuda_memory_allocate(*memory, error) : -ENODEV;
    }
    return free_on_failure(memory, status);
}

int memory_alloc_like(const struct vramfs_memory *memory, size_t bytes, struct vramfs_memory **out,
                      struct error *error)
{
    return memory->kind == SHARE_HOST
               ? alloc_host(bytes, out, error)
               : memory_alloc_without_context(memory->device, bytes, out, error);
}

int memory_open_cuda(int device, size_t bytes, struct vramfs_memory **memory, struct error *error)
{
    int status = create(SHARE_CUDA, bytes, memory, error);
    return free_on_failure(memory, status ? status : cuda_memory_open(*memory, device, error));
}

int vramfs_alloc_cuda(int device, size_t bytes, struct vramfs_memory **memory)
{
    struct error error;
    int status = memory_open_cuda(device, bytes, memory, &error);
    if (!status)
        status = cuda_memory_allocate(*memory, &error);
    return finish(memory, status, &error);
}

int vramfs_wrap_cuda(int device, void *address, size_t bytes, int exported,
                     struct vramfs_memory **memory)
{
    struct error error;
    int status = memory_open_cuda(device, bytes, memory, &error);
    if (!status)
        (*memory)->address = address;
    if (!status && exported != -1 && ((*memory)->fd = fcntl(exported, F_DUPFD_CLOEXEC, 0)) < 0) {
        status = -errno;
        error_format(&error, "cannot use the exported descriptor: %s", strerror(-status));
    }
    if (!status) {
        /* OpenCL imports no more than a quarter of a GPU. The buffer must be of one part. */
        uint64_t total = cuda_memory_device_bytes(*memory);
        (*memory)->staged = exported == -1 || bytes > total / 4;
        (*memory)->staging_bytes =
            min_u64(bytes, clamp_u64(total / MEMORY_PARTS, 1, STAGING_CUDA_BYTES));
    }
    return finish(memory, status, &error);
}

int memory_export(const struct vramfs_memory *memory, unsigned part, struct error *error)
{
    int fd = -1;
    if (memory->detached)
        return error_set(error, -ENOTSUP, "the memory was detached");
    if (memory->mapped_parts) {
        int code = memory->cuda->export_handle(&fd, memory->handles[part], CUDA_POSIX_FD, 0);
        return code ? cuda_check(code, "export the memory", error) : fd;
    }
    fd = fcntl(memory->fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? error_set(error, -EMFILE, "too many files are open") : fd;
}

void *vramfs_memory_address(const struct vramfs_memory *memory)
{
    return memory->address;
}

size_t vramfs_memory_size(const struct vramfs_memory *memory)
{
    return memory->bytes;
}

/* NOLINTBEGIN(misc-no-recursion): a staging buffer has none of its own */
void vramfs_memory_unregister(struct vramfs_memory *memory)
{
    pthread_mutex_lock(&memory->staging_lock);
    vramfs_memory_free(memory->staging);
    memory->staging = NULL;
    pthread_mutex_unlock(&memory->staging_lock);
    registration_forget_all(memory);
}

void vramfs_memory_detach(struct vramfs_memory *memory)
{
    pthread_rwlock_wrlock(&memory->lock);
    memory->detached = true;
    if (memory->fd >= 0)
        close(memory->fd);
    memory->fd = -1;
    pthread_rwlock_unlock(&memory->lock);
    vramfs_memory_unregister(memory);
}

void vramfs_memory_free(struct vramfs_memory *memory)
{
    if (!memory)
        return;
    vramfs_memory_detach(memory);
    if (memory->kind == SHARE_CUDA)
        cuda_memory_close(memory);
    else if (memory->address && !memory->staged)
        munmap(memory->address, memory->held_bytes);
    pthread_rwlock_destroy(&memory->lock);
    pthread_mutex_destroy(&memory->staging_lock);
    free(memory);
}
/* NOLINTEND(misc-no-recursion) */
