/* Requests on the contents of an open file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/trace.h"
#include "fuse/cache/cache.h"
#include "fuse/ops.h"
#include "fuse/wire.h"

/*
 * The reply to copy_file_range has 32 bits for its count. The limit is a whole number of chunks, so
 * that the caller's next copy is aligned as this one was.
 */
#define MAX_COPY_BYTES (2 * GIB)

/* The kernel's default read-ahead, which only root can raise. */
#define SHORT_READ_AHEAD_BYTES (128 * KIB)

/* How long a change may wait for room: until its request is interrupted, or the workers end. */
#define UNTIL_INTERRUPT(req) (&(struct fs_cancel_check){request_interrupted, req})
#define UNTIL_STOP(daemon) (&(struct fs_cancel_check){have_workers_ended, daemon})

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
    /*
     * posix_fadvise() can start a read-ahead through a write-only descriptor. Eviction relies on
     * only readers filling pages; see cache_worker_may_invalidate().
     */
    if (!direct && !handle_reads(handle)) {
        reply_status(req, -EBADF);
        return;
    }
    if (!direct && daemon->stopping) {
        reply_status(req, -ENOTCONN);
        return;
    }
    if (!direct)
        cache_note_read(daemon->cache, handle, (uint64_t)offset, size);

    /*
     * The store need not fetch ahead for a long read-ahead or for the pieces of a large O_DIRECT
     * call, which keep the link to the device busy themselves.
     */
    bool one_of_many =
        direct ? !handle->direct && size == STAGING_BYTES : size != SHORT_READ_AHEAD_BYTES;
    struct stream_read read = {
        .reader = one_of_many ? NULL : &handle->reader,
        .offset = (uint64_t)offset,
        .length = size,
        .buffer = workers_staging()->data,
        .full_size_buffer = true,
    };
    fs_read(daemon->fs, handle->inode, &read, !(info->flags & O_NOATIME));
    ssize_t length = fs_read_wait(daemon->fs, handle->inode, &read);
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

static void reply_written(fuse_req_t req, ssize_t result)
{
    reply_count(req, result);
}

static bool have_workers_ended(void *daemon)
{
    return workers_ended(((struct daemon *)daemon)->workers);
}

/*
 * Stores `part` of a write-back. The kernel ignores a short count and never sends the pages again,
 * so after a chunk is refused, the chunks that follow it are still tried. Returns the first error.
 */
static int store_pages(struct daemon *daemon, struct handle *handle, const struct fs_write *pages,
                       struct byte_range part)
{
    int status = 0;
    uint64_t lost = 0;
    for (uint64_t at = part.start; at < part.end;) {
        struct fs_write rest = {at, (const char *)pages->data + (at - pages->offset), part.end - at,
                                pages->holder, .from_mapping = true};
        ssize_t written = fs_write(daemon->fs, handle->inode, &rest, UNTIL_STOP(daemon));
        if (written > 0) {
            at += (uint64_t)written;
            continue;
        }
        status = status ? status : (int)written;
        uint64_t next = min_u64(round_up(at + 1, CHUNK_BYTES), part.end);
        lost += next - at;
        at = next;
    }
    if (lost)
        fs_count_lost(daemon->fs, handle->inode, lost, status);
    return status;
}

/*
 * The three kinds of WRITE. Each function sends the reply, now or later, and returns the count or
 * the negative errno that the reply carries.
 */

static ssize_t write_back(fuse_req_t req, struct handle *handle, const struct fs_write *pages)
{
    struct daemon *daemon = daemon_of(req);
    uint64_t start = pages->offset, end = start + pages->length;
    struct byte_range hole = cache_begin_write_back(daemon->cache, handle, start, pages->length);
    int before =
        store_pages(daemon, handle, pages, (struct byte_range){start, min_u64(hole.start, end)});
    int after =
        store_pages(daemon, handle, pages, (struct byte_range){max_u64(hole.end, start), end});
    ssize_t result = before ? before : after ? after : (ssize_t)pages->length;
    cache_end_write_back(daemon->cache, handle, (struct cache_reply){req, result, reply_written});
    return result;
}

static ssize_t write_through(fuse_req_t req, struct handle *handle, struct fs_write *write)
{
    struct daemon *daemon = daemon_of(req);
    write->visible = cache_begin_write(daemon->cache, handle, write->offset, write->length);
    remove_file_privileges(req, handle->inode, wire_request()->clears_setid);
    ssize_t result = fs_write(daemon->fs, handle->inode, write,
                              write->visible ? UNTIL_STOP(daemon) : UNTIL_INTERRUPT(req));
    cache_end_write(daemon->cache, handle, (struct cache_reply){req, result, reply_written});
    return result;
}

/* The kernel follows a write with O_SYNC or O_DSYNC by an FSYNC, except on a direct handle. */
static int sync_if_asked(const struct handle *handle, int flags)
{
    return handle->direct && flags & O_DSYNC && fs_is_backed(handle->inode)
               ? folder_sync(handle->inode, (flags & O_SYNC) != O_SYNC)
               : 0;
}

static ssize_t write_direct(fuse_req_t req, struct handle *handle, const struct fs_write *write,
                            int flags)
{
    struct daemon *daemon = daemon_of(req);
    workers_mark_recorded();
    remove_file_privileges(req, handle->inode, wire_request()->clears_setid);
    ssize_t result = fs_write(daemon->fs, handle->inode, write, UNTIL_INTERRUPT(req));
    int status = result > 0 ? sync_if_asked(handle, flags) : 0;
    result = status ? status : result;
    /* The kernel turns a short count for one of several parallel pieces into EIO. */
    bool parallel = handle->direct ? handle->flags & O_DIRECT : daemon->options->async_dio;
    if (parallel && result > 0 && (size_t)result < write->length)
        result = -ENOSPC;
    cache_end_direct_write(daemon->cache, handle, write->offset, write->length,
                           (struct cache_reply){req, result, reply_written});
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
                             .appends = !info->writepage && info->flags & O_APPEND};
    enum trace_path path;
    ssize_t result;
    handle->written = true;
    if (info->writepage) {
        result = write_back(req, handle, &write);
        path = TRACE_WRITE_MAPPED;
    } else if (handle->direct || wire_request()->direct) {
        result = write_direct(req, handle, &write, info->flags);
        path = TRACE_WRITE_DIRECT;
    } else {
        result = write_through(req, handle, &write);
        path = TRACE_WRITE_CACHED;
    }
    trace_timed(path, result > 0 ? (uint64_t)result : 0, started);
}

/* Returns the file's handle. For a control file, replies with `control_status` and returns NULL. */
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
    struct handle *handle = file_or_reply(req, ino, info, 0);
    if (!handle)
        return;
    struct daemon *daemon = daemon_of(req);
    int status = fs_is_backed(handle->inode) ? folder_sync(handle->inode, data_only)
                                             : fs_sync(daemon->fs, handle->inode);
    cache_end_sync(daemon->cache, handle, (struct cache_reply){req, status, reply_status});
}

static void op_fallocate(fuse_req_t req, fuse_ino_t ino, int mode, off_t offset, off_t length,
                         struct fuse_file_info *info)
{
    struct handle *handle = file_or_reply(req, ino, info, -EOPNOTSUPP);
    if (!handle)
        return;
    struct daemon *daemon = daemon_of(req);
    remove_file_privileges(req, handle->inode, fuse_req_ctx(req)->uid != 0);
    bool clears = mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
    int status = clears ? cache_begin_punch(daemon->cache, handle, (uint64_t)offset) : 0;
    if (status) {
        reply_status(req, status);
        return;
    }
    struct byte_range cleared;
    status = fs_fallocate(daemon->fs, handle->inode, mode, (uint64_t)offset, (uint64_t)length,
                          UNTIL_INTERRUPT(req), &cleared);
    if (clears)
        cache_end_punch(daemon->cache, handle, cleared,
                        (struct cache_reply){req, status, reply_status});
    else
        reply_status(req, status);
}

static void op_copy_file_range(fuse_req_t req, fuse_ino_t from_ino, off_t from_offset,
                               struct fuse_file_info *from_info, fuse_ino_t to_ino, off_t to_offset,
                               struct fuse_file_info *to_info, size_t length, int flags)
{
    (void)flags;
    /*
     * A control file gets EINVAL. With EOPNOTSUPP the kernel would make the copy itself, and would
     * copy nothing, because the file reports a size of 0.
     */
    struct handle *from = file_or_reply(req, from_ino, from_info, -EINVAL);
    struct handle *to = from ? file_or_reply(req, to_ino, to_info, -EINVAL) : NULL;
    if (!to)
        return;
    struct daemon *daemon = daemon_of(req);
    length = min_u64(length, MAX_COPY_BYTES);
    ssize_t result = cache_begin_copy(daemon->cache, to, (uint64_t)to_offset, length);
    if (!result) {
        to->written = true;
        remove_file_privileges(req, to->inode, fuse_req_ctx(req)->uid != 0);
        result = fs_copy(daemon->fs, to->inode, (uint64_t)to_offset, from->inode,
                         (uint64_t)from_offset, length, UNTIL_INTERRUPT(req));
        cache_end_bypass(daemon->cache, to);
    }
    reply_count(req, result);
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
