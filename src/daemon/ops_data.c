/* Requests on the contents of an open file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/cache.h"
#include "daemon/ops.h"
#include "daemon/wire.h"
#include "util/clock.h"
#include "util/trace.h"

/* The reply to copy_file_range has 32 bits for its count. Whole chunks keep the next one lined up.
 */
#define MAX_COPY_BYTES (2 * GIB)

/* For how long the rest of a write-back may wait for room, once a chunk of it was refused. */
#define SALVAGE_TIME (10 * SECOND)

#define PATIENCE(req) (&(struct fs_patience){request_interrupted, req})

static void op_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    if (control_owns(ino)) {
        control_op_read(req, size, offset, info);
        return;
    }
    uint64_t started = clock_now();
    struct daemon *daemon = daemon_of(req);
    struct handle *handle = handle_of(info);
    bool direct = wire_request()->direct;
    if (size > STAGING_BYTES) { /* a short reply would be taken for the end of the file */
        reply_status(req, -EINVAL);
        return;
    }
    if (!direct)
        cache_note_fetch(daemon->cache, handle, (uint64_t)offset, size);

    /* Read-ahead and the pieces of a large O_DIRECT call come at once, and keep the link busy. */
    bool one_of_many = !direct || (!handle->direct && size == STAGING_BYTES);
    struct stream_read read = {
        .reader = one_of_many ? NULL : &handle->reader,
        .offset = (uint64_t)offset,
        .length = size,
        .buffer = workers_staging()->data,
        .spacious = true,
    };
    fs_read(daemon->fs, handle->inode, &read, !(info->flags & O_NOATIME));
    ssize_t length = stream_wait(fs_store(daemon->fs), &read);
    if (length < 0)
        reply_status(req, length);
    else if (read.part_count > 1)
        fuse_reply_iov(req, read.parts, read.part_count);
    else
        fuse_reply_buf(req, read.parts[0].iov_base, (size_t)length);
    stream_end(&read);
    trace_timed(direct ? TRACE_READ_DIRECT : TRACE_READ_CACHED, length > 0 ? (uint64_t)length : 0,
                started);
}

static bool is_past(void *deadline)
{
    return clock_now() >= *(const uint64_t *)deadline;
}

/*
 * Pages from a mapping. Their writer is long gone, and the kernel ignores a short count and never
 * sends them again. So a chunk that is refused does not keep those after it out.
 */
static int write_back(struct daemon *daemon, struct handle *handle, struct fs_write pages)
{
    uint64_t end = pages.offset + pages.length, deadline = UINT64_MAX;
    struct cache_write *record =
        cache_begin_write_back(daemon->cache, handle, pages.offset, pages.length);
    int status = 0;
    for (uint64_t at = pages.offset, length;
         (length = cache_next_writeback(daemon->cache, handle, &at, end)); at += length) {
        struct fs_write part = {at, (const char *)pages.data + (at - pages.offset), length,
                                pages.holder, .from_mapping = true};
        ssize_t written =
            fs_write(daemon->fs, handle->inode, &part, &(struct fs_patience){is_past, &deadline});
        if (written == (ssize_t)length)
            continue;
        if (!status) {
            status = written < 0 ? (int)written : -ENOSPC;
            deadline = clock_now() + SALVAGE_TIME;
            cache_refuse_pages(daemon->cache, handle);
        }
        uint64_t refused = at + (written > 0 ? (uint64_t)written : 0);
        length = min_u64(length, round_up(refused + 1, CHUNK_BYTES) - at);
    }
    cache_end_write_back(daemon->cache, record);
    return status;
}

/* Replies, now or later, and returns what with. */
static ssize_t write_for_caller(fuse_req_t req, struct handle *handle, const struct fs_write *write)
{
    struct daemon *daemon = daemon_of(req);
    drop_privileges(req, handle->inode, wire_request()->drops_setid);
    if (!wire_request()->direct)
        cache_note_fill(daemon->cache, handle, write->offset, write->length);
    bool through = !handle->direct && !wire_request()->direct;
    struct cache_write *record =
        cache_begin_write(daemon->cache, handle, write->offset, write->length, through);
    if (!record)
        return reply_count(req, -ENOMEM);

    ssize_t result = fs_write(daemon->fs, handle->inode, write, PATIENCE(req));
    if (through) {
        cache_end_cached_write(daemon->cache, record, handle, req, result);
        return result;
    }
    size_t stored = result > 0 ? (size_t)result : 0;
    /* The kernel turns a short count for a piece of an O_DIRECT call into EIO. */
    if (!handle->direct && stored && stored < write->length)
        result = -ENOSPC;
    /* A write that gives EIO may have stored any part. */
    cache_end_write(daemon->cache, record, result == -EIO ? write->length : stored, req, result);
    return result;
}

static void op_write(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *info)
{
    if (control_owns(ino)) {
        control_op_write(req, data, size, info);
        return;
    }
    uint64_t started = clock_now();
    struct handle *handle = handle_of(info);
    struct fs_write write = {(uint64_t)offset, data, size, workers_staging(),
                             .from_mapping = false};
    enum trace_path path = wire_request()->direct ? TRACE_WRITE_DIRECT : TRACE_WRITE_CACHED;
    ssize_t result;
    handle->written = true;
    if (info->writepage) {
        int status = write_back(daemon_of(req), handle, write);
        result = reply_count(req, status ? status : (ssize_t)size);
        path = TRACE_WRITE_MAPPED;
    } else {
        result = write_for_caller(req, handle, &write);
    }
    trace_timed(path, result > 0 ? (uint64_t)result : 0, started);
}

/* The open file. For one of the control directory, it replies with that status and gives NULL. */
static struct handle *file_or_reply(fuse_req_t req, fuse_ino_t ino,
                                    const struct fuse_file_info *info, int control_status)
{
    if (!control_owns(ino))
        return handle_of(info);
    reply_status(req, control_status);
    return NULL;
}

static void op_fsync(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
    (void)data_only;
    struct handle *handle = file_or_reply(req, ino, info, 0);
    if (handle)
        reply_status(req, fs_sync(daemon_of(req)->fs, handle->inode));
}

static void op_fallocate(fuse_req_t req, fuse_ino_t ino, int mode, off_t offset, off_t length,
                         struct fuse_file_info *info)
{
    struct handle *handle = file_or_reply(req, ino, info, -EOPNOTSUPP);
    if (!handle)
        return;
    struct daemon *daemon = daemon_of(req);
    drop_privileges(req, handle->inode, fuse_req_ctx(req)->uid != 0);
    int status = fs_fallocate(daemon->fs, handle->inode, mode, (uint64_t)offset, (uint64_t)length,
                              PATIENCE(req));
    /* The kernel drops pages only on success. The edges are unchanged, and may be in use. */
    uint64_t start = round_up((uint64_t)offset, CHUNK_BYTES);
    uint64_t end = round_down((uint64_t)offset + (uint64_t)length, CHUNK_BYTES);
    if (status && mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE) && start < end)
        cache_drop_and_reply(daemon->cache, handle, start, end - start, req, status);
    else
        reply_status(req, status);
}

static void op_copy_file_range(fuse_req_t req, fuse_ino_t from_ino, off_t from_offset,
                               struct fuse_file_info *from_info, fuse_ino_t to_ino, off_t to_offset,
                               struct fuse_file_info *to_info, size_t length, int flags)
{
    (void)flags;
    /* Not EOPNOTSUPP: the kernel's own fall-back would copy nothing from a file whose size is 0. */
    struct handle *from = file_or_reply(req, from_ino, from_info, -EINVAL);
    struct handle *to = from ? file_or_reply(req, to_ino, to_info, -EINVAL) : NULL;
    if (!to)
        return;
    to->written = true;
    drop_privileges(req, to->inode, fuse_req_ctx(req)->uid != 0);
    reply_count(req,
                fs_copy(daemon_of(req)->fs, to->inode, (uint64_t)to_offset, from->inode,
                        (uint64_t)from_offset, min_u64(length, MAX_COPY_BYTES), PATIENCE(req)));
}

static void op_lseek(fuse_req_t req, fuse_ino_t ino, off_t offset, int whence,
                     struct fuse_file_info *info)
{
    struct handle *handle = file_or_reply(req, ino, info, -EINVAL);
    if (!handle)
        return;
    int64_t found = fs_seek(handle->inode, (uint64_t)offset, whence == SEEK_DATA);
    if (found < 0)
        reply_status(req, found);
    else
        fuse_reply_lseek(req, found);
}

void ops_add_data(struct fuse_lowlevel_ops *ops)
{
    ops->read = op_read;
    ops->write = op_write;
    ops->fsync = op_fsync;
    ops->fallocate = op_fallocate;
    ops->copy_file_range = op_copy_file_range;
    ops->lseek = op_lseek;
}
