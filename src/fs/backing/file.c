/* The contents of a backed file, as they are read from the folder and changed there. */
#include <stdlib.h>
#include <sys/uio.h>

#include "fs/backing/internal.h"
#include "os/io.h"

/*
 * What has been read for the card is dropped from the folder's page cache whenever this much has
 * piled up. The bytes just before the read stay, since reads overtake each other.
 */
#define DROP_BYTES (64 * MIB)
#define OVERTAKING_BYTES (24 * MIB)

#define DEVICE_PIECE_BYTES (4 * MIB) /* for writing from device memory */

/* Reading */

static void drop_behind(struct node *node, int fd, struct byte_range read)
{
    node->cached_bytes += read.end - read.start;
    if (node->cached_bytes < DROP_BYTES || read.start <= OVERTAKING_BYTES)
        return;
    node->cached_bytes = 1; /* so that the rest goes at the close */
    posix_fadvise(fd, 0, (off_t)(read.start - OVERTAKING_BYTES), POSIX_FADV_DONTNEED);
}

/* O_DIRECT is refused by some filesystems at the open, and by some only at the read. */
static ssize_t read_directly(struct node *node, void *data, size_t length, uint64_t offset)
{
    int fd = node_open(node, NULL, O_RDONLY | O_DIRECT);
    ssize_t count = fd < 0 ? fd : TEMP_FAILURE_RETRY(pread(fd, data, length, (off_t)offset));
    struct stat st;
    bool whole = count == (ssize_t)length || (count >= 0 && !fstat(fd, &st) &&
                                              (uint64_t)st.st_size <= offset + (uint64_t)count);
    close_if_open(fd);
    return whole ? count : -EINVAL;
}

/* For a job, which does not keep its files open. */
static ssize_t read_unopened(struct node *node, void *data, size_t length, uint64_t offset,
                             enum origin_use use)
{
    int fd = node_open(node, NULL, O_RDONLY);
    if (fd < 0)
        return fd;
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    ssize_t count = io_transfer_at(fd, false, data, length, offset);
    if (use != ORIGIN_PASS) /* from the start, since only whole huge pages can be dropped */
        posix_fadvise(fd, (off_t)sub_or_zero(offset, DROP_BYTES / 8),
                      (off_t)(min_u64(offset, DROP_BYTES / 8) + round_up(length, CHUNK_BYTES)),
                      POSIX_FADV_DONTNEED);
    close(fd);
    return count;
}

ssize_t file_read_origin(struct store_origin *origin, void *data, size_t length, uint64_t offset,
                         enum origin_use use)
{
    struct node *node = (struct node *)(void *)((char *)origin - offsetof(struct node, origin));
    ssize_t count = use == ORIGIN_BULK ? read_directly(node, data, length, offset) : -EINVAL;
    if (count >= 0)
        return count;
    pthread_rwlock_rdlock(&node->fds_lock);
    int fd = node->read_fd;
    if (fd >= 0)
        count = io_transfer_at(fd, false, data, length, offset);
    if (fd >= 0 && use != ORIGIN_PASS)
        drop_behind(node, fd, (struct byte_range){offset, offset + length});
    pthread_rwlock_unlock(&node->fds_lock);
    return fd >= 0 ? count : read_unopened(node, data, length, offset, use);
}

ssize_t backing_read(struct inode *inode, void *data, size_t length, uint64_t offset)
{
    return file_read_origin(&node_of(inode)->origin, data, length, offset, ORIGIN_PASS);
}

int64_t backing_seek(struct inode *inode, uint64_t offset, bool data)
{
    int fd = node_locate(node_of(inode)); /* the file is open, so this is one of its descriptors */
    if (fd < 0)
        return fd;
    off_t found = lseek(fd, (off_t)offset, data ? SEEK_DATA : SEEK_HOLE);
    found = found < 0 ? -errno : found;
    close(fd);
    return found;
}

/* Changing */

/* A change to a file's contents, which `apply` makes as the file's writer. */
struct change {
    struct node *node;
    struct byte_range range; /* `apply` may move it */
    ssize_t (*apply)(struct change *change, int fd);
    const struct fs_write *write;
    int mode, source_fd;
    uint64_t source_offset;
};

static ssize_t apply_locked(struct change *change)
{
    struct node *node = change->node;
    int own = open_for_writing(node);
    int fd = own == -EBADF ? node_open(node, &node->writer, O_WRONLY) : own; /* for a job */
    ssize_t result = fd < 0 ? fd : freshness_observe(node, fd);
    if (!result && !(change->write && change->write->appends))
        result = open_allow_any_offset(node);
    if (!result && !(result = credentials_begin(&node->writer))) {
        result = change->apply(change, fd);
        if (result > 0)
            freshness_publish_write(node, fd);
        credentials_end();
        freshness_note_write(node, fd, change->range);
    }
    if (fd != own)
        close_if_open(fd);
    return result;
}

/* A file that was deleted a moment ago may not have left the disk yet; see room.c. */
static ssize_t run_change(struct change change)
{
    struct inode *inode = &change.node->inode;
    for (bool again = true;; again = false) {
        pthread_rwlock_wrlock(&inode->lock);
        ssize_t result = apply_locked(&change);
        pthread_rwlock_unlock(&inode->lock);
        if (!again || (result != -ENOSPC && result != -EDQUOT))
            return result;
        room_await_deletions(change.node->backing->fs);
    }
}

/*
 * The kernel works out an append's offset from the size that it knows, which is too small if
 * somebody else appends in the folder.
 */
static ssize_t apply_write(struct change *change, int fd)
{
    const struct fs_write *write = change->write;
    uint64_t size = (uint64_t)change->node->st.st_size,
             length = change->range.end - change->range.start;
    if (write->from_mapping)
        length = min_u64(length, sub_or_zero(size, change->range.start));
    bool appends = write->appends && change->node->overtaken;
    if (appends)
        change->range = (struct byte_range){size, size + length};
    struct iovec bytes = {(void *)write->data, length};
    ssize_t written = length
                          ? TEMP_FAILURE_RETRY(pwritev2(fd, &bytes, 1, (off_t)change->range.start,
                                                        appends ? RWF_APPEND : 0))
                          : 0;
    return written < 0 ? -errno : (uint64_t)written == length ? (ssize_t)write->length : written;
}

/* Many programs take a short write to mean a full disk, so this carries on until it is told why. */
static ssize_t write_from_host(struct node *node, struct fs_write write)
{
    size_t done = 0;
    while (write.length) {
        ssize_t written = run_change((struct change){
            node, {write.offset, write.offset + write.length}, apply_write, .write = &write});
        if (written <= 0)
            return done ? (ssize_t)done : written ? written : -EIO;
        done += (size_t)written;
        write.offset += (uint64_t)written;
        write.data = (const char *)write.data + written;
        write.length -= (size_t)written;
    }
    return (ssize_t)done;
}

static ssize_t write_from_device(struct node *node, const struct fs_write *write)
{
    struct device *device = store_device(node->backing->fs->store);
    char *buffer = malloc(min_u64(write->length, DEVICE_PIECE_BYTES));
    ssize_t result = buffer ? 0 : -ENOMEM;
    size_t done = 0;
    while (result >= 0 && done < write->length) {
        struct device_wait wait = {0};
        struct fs_write piece = {write->offset + done, buffer,
                                 .length = min_u64(write->length - done, DEVICE_PIECE_BYTES)};
        device_read(device, write->source + done, buffer, piece.length, &wait);
        result = device_wait(device, &wait) ? -EIO : write_from_host(node, piece);
        done += result > 0 ? (size_t)result : 0;
    }
    free(buffer);
    return result >= 0 || (done && result != -EIO) ? (ssize_t)done : result;
}

ssize_t backing_write(struct inode *inode, const struct fs_write *write)
{
    if (write->offset > STORE_MAX_FILE_BYTES ||
        write->length > STORE_MAX_FILE_BYTES - write->offset)
        return -EFBIG;
    return write->data || !write->length ? write_from_host(node_of(inode), *write)
                                         : write_from_device(node_of(inode), write);
}

static ssize_t apply_fallocate(struct change *change, int fd)
{
    struct byte_range range = change->range;
    if (!(change->mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)))
        change->range.end = range.start;
    int status = status_of(TEMP_FAILURE_RETRY(
        fallocate(fd, change->mode, (off_t)range.start, (off_t)(range.end - range.start))));
    change->range = status ? range : change->range; /* for another try */
    return status;
}

int backing_fallocate(struct inode *inode, int mode, struct byte_range range)
{
    return (int)run_change((struct change){node_of(inode), range, apply_fallocate, .mode = mode});
}

/* The kernel copies by reading and writing if it is told -EOPNOTSUPP. */
static ssize_t apply_copy(struct change *change, int fd)
{
    off_t from = (off_t)change->source_offset, to = (off_t)change->range.start;
    ssize_t copied = copy_file_range(change->source_fd, &from, fd, &to,
                                     change->range.end - change->range.start, 0);
    return copied >= 0 ? copied : errno == EXDEV || errno == ENOSYS ? -EOPNOTSUPP : -errno;
}

ssize_t backing_copy(struct inode *to, uint64_t to_offset, struct inode *from, uint64_t from_offset,
                     uint64_t length)
{
    int fd = node_locate(node_of(from)); /* which prefers the descriptor for reading */
    if (fd < 0)
        return fd;
    ssize_t copied = run_change((struct change){node_of(to),
                                                {to_offset, to_offset + length},
                                                apply_copy,
                                                .source_fd = fd,
                                                .source_offset = from_offset});
    close(fd);
    return copied;
}
