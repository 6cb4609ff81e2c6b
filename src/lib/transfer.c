#include "lib/transfer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/copy.h"
#include "lib/registration.h"
#include "lib/report.h"
#include "lib/staging.h"

struct transfer {
    struct vramfs_memory *memory;
    bool writing;
    bool never_copies;
    struct route route;
    int flags; /* of the file */
    int64_t moved;
    bool direct, copied; /* whether any batch went directly, and whether any was copied */
    struct error error, reason;

    size_t count;
    uint64_t bytes;
    struct share_transfer batch;
};

/*
 * Stores to a mapping reach the daemon only when they are written back. The kernel reports a failed
 * write-back only once to each descriptor, so one that a writer's descriptor gets here must be
 * passed on: its fsync() would now succeed.
 */
static int write_back(struct transfer *transfer)
{
    if (!sync_file_range(transfer->route.fd, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT) ||
        (errno != ENOSPC && errno != EIO) || (transfer->flags & O_ACCMODE) == O_RDONLY)
        return 0;
    int status = -errno;
    return error_set(&transfer->error, status,
                     "earlier stores to a mapping of the file were lost: %s", strerror(-status));
}

static int call(struct transfer *transfer, struct share_transfer *batch, size_t count)
{
    size_t size = share_transfer_bytes(count);
    unsigned long command = transfer->writing ? SHARE_WRITE(size) : SHARE_READ(size);
    int moved = (int)TEMP_FAILURE_RETRY(ioctl(transfer->route.fd, command, batch));
    return moved < 0 ? -errno : moved;
}

static int ask_daemon(struct transfer *transfer, struct share_transfer *batch, size_t count)
{
    int result = transfer->direct ? 0 : write_back(transfer);
    if (result)
        return result;
    result = call(transfer, batch, count);
    if (result == -EAGAIN)
        result = TEMP_FAILURE_RETRY(fdatasync(transfer->route.fd)) ? -errno
                                                                   : call(transfer, batch, count);
    if (result == -EAGAIN || result == -EBUSY)
        return error_set(&transfer->reason, NO_DIRECT_PATH,
                         "the file is in use, and the page cache may hold that part of it");
    return result < 0 ? copy_explain(result, transfer->writing, &transfer->error) : result;
}

/* Returns the bytes moved, or a negative errno. */
static int send_batch(struct transfer *transfer, struct vramfs_memory *memory,
                      struct share_transfer *batch, size_t count)
{
    for (int tries = 0; tries < 2; tries++) {
        if (!registration_begin(memory, transfer->route, &batch->token, &transfer->reason))
            return NO_DIRECT_PATH;
        int result = ask_daemon(transfer, batch, count);
        registration_end(memory);
        /* The device number may have been reused by another mount since we registered. */
        if (result != -ESTALE && result != -ENOTTY && result != -ENOSYS)
            return result;
        registration_forget(memory, transfer->route, &batch->token);
    }
    return error_set(&transfer->reason, NO_DIRECT_PATH, "the daemon keeps forgetting the memory");
}

/*
 * Moves ranges of the batch through the staging buffer, and returns as send_batch() does. If the
 * end of the file cuts a read of several ranges short, it cannot tell which, and copies none of
 * them.
 */
static int stage_ranges(struct transfer *transfer, const struct share_range *ranges, size_t count)
{
    struct vramfs_memory *memory = transfer->memory;
    struct share_transfer batch;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; bytes += ranges[i++].length)
        batch.ranges[i] = (struct share_range){ranges[i].file_offset, bytes, ranges[i].length};
    int status =
        transfer->writing ? staging_copy(memory, ranges, count, true, &transfer->error) : 0;
    int moved = status ? status : send_batch(transfer, memory->staging, &batch, count);
    if (transfer->writing || moved <= 0 || ((uint64_t)moved < bytes && count > 1))
        return moved;
    struct share_range only = {0, ranges->memory_offset, (uint64_t)moved};
    status = staging_copy(memory, count > 1 ? ranges : &only, count, false, &transfer->error);
    return status ? status : moved;
}

static int send_staged_batch(struct transfer *transfer)
{
    const struct share_range *ranges = transfer->batch.ranges;
    if (!staging_begin(transfer->memory, transfer->route.fd, &transfer->reason))
        return NO_DIRECT_PATH;
    int moved = stage_ranges(transfer, ranges, transfer->count);
    if (!transfer->writing && moved > 0 && (uint64_t)moved < transfer->bytes &&
        transfer->count > 1) {
        moved = 0;
        for (size_t i = 0; moved >= 0 && i < transfer->count; i++) {
            int more = stage_ranges(transfer, &ranges[i], 1);
            moved = more < 0 ? more : moved + more;
        }
    }
    staging_end(transfer->memory);
    return moved;
}

static int flush_batch(struct transfer *transfer)
{
    if (!transfer->count)
        return 0;
    int64_t moved = transfer->memory->staged
                        ? send_staged_batch(transfer)
                        : send_batch(transfer, transfer->memory, &transfer->batch, transfer->count);
    if (moved == NO_DIRECT_PATH && !transfer->never_copies) {
        for (size_t i = 0; i < transfer->count; i++)
            transfer->batch.ranges[i].memory_offset +=
                transfer->route.part * transfer->memory->part_bytes;
        transfer->copied = true;
        moved = copy_ranges(transfer->route.fd, transfer->flags, transfer->memory,
                            transfer->batch.ranges, transfer->count, transfer->writing,
                            &transfer->error);
    } else {
        transfer->direct = true;
    }
    transfer->count = transfer->bytes = 0;
    transfer->moved += moved;
    return moved < 0 ? (int)moved : 0;
}

static int add_range(struct transfer *transfer, struct vramfs_range range)
{
    uint64_t part_bytes = transfer->memory->part_bytes;
    uint64_t most = transfer->memory->staged               ? transfer->memory->staging_bytes
                    : transfer->memory->kind == SHARE_HOST ? SHARE_HOST_BYTES
                                                           : SHARE_CUDA_BYTES;
    while (range.length) {
        unsigned part = (unsigned)(range.memory_offset / part_bytes);
        bool full = transfer->count == SHARE_RANGES || transfer->bytes == most;
        int status = full || part != transfer->route.part ? flush_batch(transfer) : 0;
        if (status)
            return status;
        uint64_t offset = range.memory_offset - part * part_bytes;
        uint64_t length =
            min_u64(range.length, min_u64(part_bytes - offset, most - transfer->bytes));
        transfer->route.part = part;
        transfer->batch.ranges[transfer->count++] =
            (struct share_range){range.file_offset, offset, length};
        transfer->bytes += length;
        range.file_offset += length;
        range.memory_offset += length;
        range.length -= length;
    }
    return 0;
}

static int check_ranges(struct transfer *transfer, const struct vramfs_range *ranges, size_t count)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (transfer->writing)
        getrlimit(RLIMIT_FSIZE, &limit);
    for (size_t i = 0; i < count; i++) {
        struct share_range range = {ranges[i].file_offset, ranges[i].memory_offset,
                                    ranges[i].length};
        int status = share_check_range(range, transfer->memory->bytes);
        if (status == -ERANGE)
            return error_set(&transfer->error, status,
                             "range %zu ends past the memory, which has %" PRIu64 " bytes", i,
                             transfer->memory->bytes);
        if (status || (range.length && range.file_offset + range.length > limit.rlim_cur))
            return error_set(&transfer->error, -EFBIG, "range %zu ends past the largest file%s", i,
                             status ? "" : " that 'ulimit -f' allows");
    }
    return 0;
}

static int check_file(struct transfer *transfer)
{
    int fd = transfer->route.fd, flags = transfer->flags = fcntl(fd, F_GETFL);
    struct statx st;
    if (flags < 0 || flags & O_PATH ||
        (flags & O_ACCMODE) == (transfer->writing ? O_RDONLY : O_WRONLY))
        return copy_explain(-EBADF, transfer->writing, &transfer->error);
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &st))
        return copy_explain(-errno, transfer->writing, &transfer->error);
    if (!S_ISREG(st.stx_mode))
        return error_set(&transfer->error, S_ISDIR(st.stx_mode) ? -EISDIR : -EINVAL,
                         "the descriptor is not of a regular file");
    if (transfer->writing && flags & O_APPEND)
        return error_set(&transfer->error, -EINVAL,
                         "the file is open with O_APPEND, so offsets would be ignored");
    transfer->route.volume = makedev(st.stx_dev_major, st.stx_dev_minor);
    return 0;
}

static int move_all(struct transfer *transfer, const struct vramfs_range *ranges, size_t count)
{
    int status = check_ranges(transfer, ranges, count);
    if (status || (status = check_file(transfer)))
        return status;
    for (size_t i = 0; !status && i < count; i++)
        status = add_range(transfer, ranges[i]);
    if (!status)
        status = flush_batch(transfer);
    /*
     * The daemon has marked the kernel's copy of the file size as stale, but appends and mappings
     * use it regardless. statx() makes the kernel fetch the new size. So would fstat(), but that
     * would tie the preloaded library to glibc 2.33.
     */
    struct statx st;
    if (transfer->writing && transfer->direct &&
        statx(transfer->route.fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &st) && !status)
        return copy_explain(-errno, true, &transfer->error);
    return status;
}

static int64_t run(int fd, struct vramfs_memory *memory, const struct vramfs_range *ranges,
                   size_t count, bool writing)
{
    struct transfer transfer = {memory, writing, .route.fd = fd};
    int status = move_all(&transfer, ranges, count);
    enum vramfs_path direct = memory->kind == SHARE_HOST ? VRAMFS_PATH_SHARED : VRAMFS_PATH_DEVICE;
    if (transfer.copied)
        report_path(VRAMFS_PATH_COPY, transfer.reason.text);
    else
        report_path(transfer.direct ? direct : VRAMFS_PATH_NONE, "");
    return report_result(status ? status : transfer.moved, &transfer.error);
}

int64_t transfer_read_directly(int fd, struct vramfs_memory *memory, struct vramfs_range range,
                               struct error *error)
{
    struct transfer transfer = {memory, .never_copies = true, .route.fd = fd};
    int status = move_all(&transfer, &range, 1);
    if (status)
        *error = status == NO_DIRECT_PATH ? transfer.reason : transfer.error;
    return status ? status : transfer.moved;
}

int transfer_check_readable(int fd, struct error *error)
{
    struct transfer transfer = {.route.fd = fd};
    int status = check_file(&transfer);
    if (status)
        *error = transfer.error;
    return status;
}

int64_t vramfs_read(int fd, struct vramfs_memory *memory, const struct vramfs_range *ranges,
                    size_t count)
{
    return run(fd, memory, ranges, count, false);
}

int64_t vramfs_write(int fd, struct vramfs_memory *memory, const struct vramfs_range *ranges,
                     size_t count)
{
    return run(fd, memory, ranges, count, true);
}
