/*
 * A client's descriptor may belong to a filesystem that never answers. So no call that could reach
 * that filesystem, such as fstat(), is made before the descriptor's kind is known.
 */
#include "control/registration.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/*
 * Accepts only a tmpfs memfd that is large enough and cannot shrink. Touching a page past the end
 * of the file would kill the daemon with SIGBUS, and so could a huge page that cannot be allocated.
 */
static int check_memfd(int fd, uint64_t bytes, struct error *error)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    struct stat st;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) ||
        system.f_type != TMPFS_MAGIC || fstat(fd, &st))
        return error_set(error, -EINVAL, "the memory is not a memfd sealed against shrinking");
    if ((uint64_t)st.st_size < bytes)
        return error_set(error, -ERANGE, "the memory is smaller than its stated size");
    /* Pages that the daemon was the first to touch would be charged to the daemon. */
    if ((uint64_t)st.st_blocks < bytes / S_BLKSIZE)
        return error_set(error, -EINVAL, "the memory's pages are not allocated");
    return 0;
}

static int map_host(struct registered_memory *registered, struct device *device, uint64_t bytes,
                    int fd, struct error *error)
{
    int status = check_memfd(fd, bytes, error);
    if (status)
        return status;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (memory == MAP_FAILED)
        return error_set(error, -EINVAL, "the daemon cannot map the memory: %s", strerror(errno));
    madvise(memory, bytes, MADV_DONTDUMP); /* keeps it out of core dumps; failure is harmless */
    registered->memory = device_foreign_host(device, memory, bytes);
    close(fd);
    return 0;
}

static int import_cuda(struct registered_memory *registered, struct device *device, uint64_t bytes,
                       int fd, struct error *error)
{
    return device_foreign_import(device, fd, bytes, &registered->memory, error);
}

int registered_memory_init(struct registered_memory *registered, struct device *device,
                           struct claim user, struct share_offer offer, int *fd,
                           struct error *error)
{
    bool host = offer.kind == SHARE_HOST;
    if ((!host && offer.kind != SHARE_CUDA) || !offer.bytes || offer.bytes > INT64_MAX)
        return error_set(error, -EBADMSG, "the offer has an unknown kind, or an impossible size");
    registered->bytes =
        claim_begin(user.quota, user.uid, host ? QUOTA_SHARED_BYTES : QUOTA_GPU_BYTES);
    int status = claim_set(&registered->bytes, offer.bytes, error);
    if (!status)
        status = (host ? map_host : import_cuda)(registered, device, offer.bytes, *fd, error);
    if (status)
        claim_drop(&registered->bytes);
    else
        *fd = -1;
    return status;
}

void registered_memory_release(struct registered_memory *registered, struct device *device)
{
    struct device_foreign memory = registered->memory;
    device_foreign_release(device, &registered->memory);
    if (memory.host)
        munmap(memory.host, memory.bytes);
    claim_drop(&registered->bytes);
}
