#include "lib/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BOUNCE_BYTES (8 * MIB)
#define BLOCK_BYTES (4 * KIB)

int copy_explain(int status, bool writing, struct error *error)
{
    if (status == -EBADF)
        return error_set(error, status, "the descriptor is not open for %s",
                         writing ? "writing" : "reading");
    return error_set(error, status, "cannot %s the file: %s", writing ? "write" : "read",
                     strerror(-status));
}

/* Returns the bytes moved, which are fewer than `length` only at the end of the file. */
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

/*
 * A bounce buffer: for GPU memory, and for O_DIRECT, which may want aligned memory and whole
 * blocks.
 */
struct bounce {
    char *bytes;
    uint64_t block; /* reads are widened to multiples of this */
};

static int copy_memory(const struct vramfs_memory *memory, uint64_t offset, char *host,
                       size_t length, bool to_memory, struct error *error)
{
    if (memory->kind == SHARE_CUDA)
        return cuda_memory_copy(memory, offset, host, length, to_memory, error);
    char *place = memory->address + offset;
    memcpy(to_memory ? place : host, to_memory ? host : place, length);
    return 0;
}

/*
 * read_piece() and write_piece() move as much of a range as the buffer holds, and return how much.
 */

static int64_t read_piece(int fd, const struct vramfs_memory *memory, struct share_range range,
                          struct bounce bounce, struct error *error)
{
    uint64_t skew = range.file_offset % bounce.block;
    uint64_t length = min_u64(range.length, BOUNCE_BYTES - skew);
    int64_t got = copy_host(fd, bounce.bytes, range.file_offset - skew,
                            round_up(skew + length, bounce.block), false, error);
    if (got <= (int64_t)skew)
        return got < 0 ? got : 0;
    length = min_u64(length, (uint64_t)got - skew);
    int status = copy_memory(memory, range.memory_offset, bounce.bytes + skew, length, true, error);
    return status ? status : (int64_t)length;
}

static int64_t write_piece(int fd, const struct vramfs_memory *memory, struct share_range range,
                           struct bounce bounce, struct error *error)
{
    uint64_t length = min_u64(range.length, BOUNCE_BYTES);
    int status = copy_memory(memory, range.memory_offset, bounce.bytes, length, false, error);
    int64_t moved =
        status ? status : copy_host(fd, bounce.bytes, range.file_offset, length, true, error);
    if (moved == -EINVAL && (range.file_offset | length) % bounce.block)
        error_format(error, "with O_DIRECT, this filesystem writes only whole blocks");
    return moved;
}

static int64_t copy_bounced(int fd, const struct vramfs_memory *memory, struct share_range range,
                            struct bounce bounce, bool writing, struct error *error)
{
    uint64_t done = 0;
    for (int64_t moved = 1; moved && done < range.length; done += (uint64_t)moved) {
        struct share_range rest = {range.file_offset + done, range.memory_offset + done,
                                   range.length - done};
        moved = (writing ? write_piece : read_piece)(fd, memory, rest, bounce, error);
        if (moved < 0)
            return moved;
    }
    return (int64_t)done;
}

int64_t copy_ranges(int fd, int flags, const struct vramfs_memory *memory,
                    const struct share_range *ranges, size_t count, bool writing,
                    struct error *error)
{
    struct bounce bounce = {.block = flags & O_DIRECT ? BLOCK_BYTES : 1};
    if ((memory->kind == SHARE_CUDA || flags & O_DIRECT) &&
        !(bounce.bytes = aligned_alloc(BLOCK_BYTES, BOUNCE_BYTES)))
        return error_no_memory(error);
    int64_t total = 0;
    for (size_t i = 0; total >= 0 && i < count; i++) {
        struct share_range range = ranges[i];
        int64_t moved = bounce.bytes ? copy_bounced(fd, memory, range, bounce, writing, error)
                                     : copy_host(fd, memory->address + range.memory_offset,
                                                 range.file_offset, range.length, writing, error);
        total = moved < 0 ? moved : total + moved;
    }
    free(bounce.bytes);
    return total;
}
