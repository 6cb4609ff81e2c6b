#include "client/copy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BOUNCE_BYTES (8 * MIB)

int copy_explain(int status, bool writing, struct error *error)
{
    if (status == -EBADF)
        return error_set(error, status, "the descriptor is not open for %s",
                         writing ? "writing" : "reading");
    return error_set(error, status, "cannot %s the file: %s", writing ? "write" : "read",
                     strerror(-status));
}

/* Short only at the end of the file. */
static int64_t copy_host(int fd, char *host, uint64_t offset, size_t length, bool writing,
                         struct error *error)
{
    size_t done = 0;
    while (done < length) {
        off_t at = (off_t)(offset + done);
        ssize_t moved = TEMP_FAILURE_RETRY(writing ? pwrite(fd, host + done, length - done, at)
                                                   : pread(fd, host + done, length - done, at));
        if (moved < 0 || (!moved && writing))
            return copy_explain(moved ? -errno : -EIO, writing, error);
        if (!moved)
            break;
        done += (size_t)moved;
    }
    return (int64_t)done;
}

static int64_t copy_cuda(int fd, const struct vramfs_memory *memory, struct share_range range,
                         char *bounce, bool writing, struct error *error)
{
    uint64_t done = 0;
    for (int64_t moved = 1; moved && done < range.length; done += (uint64_t)moved) {
        size_t length = min_u64(range.length - done, BOUNCE_BYTES);
        uint64_t offset = range.memory_offset + done;
        int status = writing ? cuda_memory_copy(memory, offset, bounce, length, false, error) : 0;
        moved = status ? status
                       : copy_host(fd, bounce, range.file_offset + done, length, writing, error);
        if (moved > 0 && !writing)
            status = cuda_memory_copy(memory, offset, bounce, (size_t)moved, true, error);
        if (status || moved < 0)
            return status ? status : moved;
    }
    return (int64_t)done;
}

int64_t copy_ranges(int fd, const struct vramfs_memory *memory, const struct share_range *ranges,
                    size_t count, bool writing, struct error *error)
{
    char *bounce = NULL;
    if (memory->kind == SHARE_CUDA && !(bounce = aligned_alloc(4 * KIB, BOUNCE_BYTES)))
        return error_no_memory(error);
    int64_t total = 0;
    for (size_t i = 0; total >= 0 && i < count; i++) {
        struct share_range range = ranges[i];
        int64_t moved = bounce ? copy_cuda(fd, memory, range, bounce, writing, error)
                               : copy_host(fd, memory->address + range.memory_offset,
                                           range.file_offset, range.length, writing, error);
        total = moved < 0 ? moved : total + moved;
    }
    free(bounce);
    return total;
}
