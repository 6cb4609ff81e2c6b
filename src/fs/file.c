/* The contents of regular files: locking, limits, times and the wait for room, around the store. */
#include <errno.h>
#include <fcntl.h>

#include "fs/backing/backing.h"
#include "fs/backing/folder.h"

uint64_t *fs_inode_private(struct inode *inode)
{
    return &inode->private;
}

void fs_open(struct fs *fs, struct inode *inode)
{
    fs->opens++;
    pthread_rwlock_wrlock(&inode->lock);
    if (inode->opens++ == 0) /* with no descriptor, there was no mapping either */
        inode->mtime_chosen = false;
    if (!inode->backed)
        store_begin_pass(&inode->file);
    room_track(fs, inode);
    pthread_rwlock_unlock(&inode->lock);
}

void fs_close(struct fs *fs, struct inode *inode, bool written)
{
    inode_begin_change(fs, inode);
    inode->opens--;
    fs->opens--;
    room_track(fs, inode);
    if (written && inode->nlink && !inode->backed)
        store_trim(fs->store, &inode->file, STORE_CONFIRMED);
    inode_end_change(fs, inode);
}

void fs_trim_unconfirmed(struct fs *fs, struct inode *inode)
{
    inode_begin_change(fs, inode);
    store_trim(fs->store, &inode->file, STORE_UNCONFIRMED);
    inode_end_change(fs, inode);
}

static void lock_for_reading(struct fs *fs, struct inode *inode, bool touch_atime)
{
    pthread_rwlock_rdlock(&inode->lock);
    if (touch_atime && !inode->backed && inode_atime_due(fs, inode)) {
        pthread_rwlock_unlock(&inode->lock);
        inode_accessed(fs, inode);
        pthread_rwlock_rdlock(&inode->lock);
    }
}

void fs_read(struct fs *fs, struct inode *inode, struct stream_read *read, bool touch_atime)
{
    lock_for_reading(fs, inode, touch_atime);
    store_expect_read(fs->store, &inode->file, read->offset, read->length);
    stream_begin(fs->store, &inode->file, read);
    pthread_rwlock_unlock(&inode->lock);
}

ssize_t fs_read_wait(struct fs *fs, struct inode *inode, struct stream_read *read)
{
    ssize_t length = stream_wait(fs->store, read);
    if (length >= 0 || !inode->backed)
        return length;
    stream_end(read);
    length = backing_read(inode, read->buffer, read->length, read->offset);
    *read = (struct stream_read){.parts = {{read->buffer, length > 0 ? (size_t)length : 0}},
                                 .part_count = 1};
    return length;
}

uint64_t fs_read_to(struct fs *fs, struct inode *inode, uint64_t offset, struct store_target target,
                    uint64_t length, bool touch_atime, struct device_wait *wait)
{
    lock_for_reading(fs, inode, touch_atime);
    length = min_u64(length, sub_or_zero(inode->file.size, offset));
    store_expect_read(fs->store, &inode->file, offset, length);
    store_read_to(fs->store, &inode->file, offset, target, length, wait);
    pthread_rwlock_unlock(&inode->lock);
    return length;
}

uint64_t fs_version(struct inode *inode)
{
    pthread_rwlock_rdlock(&inode->lock);
    uint64_t version = inode->file.version;
    pthread_rwlock_unlock(&inode->lock);
    return version;
}

int64_t fs_seek(struct inode *inode, uint64_t offset, bool data)
{
    if (inode->backed)
        return backing_seek(inode, offset, data);
    pthread_rwlock_rdlock(&inode->lock);
    int64_t found = store_seek(&inode->file, offset, data);
    pthread_rwlock_unlock(&inode->lock);
    return found;
}

int fs_sync(struct fs *fs, struct inode *inode)
{
    store_settle(fs->store, &inode->file);
    return fs_confirm(fs, inode);
}

int fs_confirm(struct fs *fs, struct inode *inode)
{
    if (inode->backed)
        return folder_flush(inode);
    device_drain(store_device(fs->store));
    pthread_rwlock_rdlock(&inode->lock);
    bool damaged = store_damaged(fs->store, &inode->file, 0, MAP_END);
    pthread_rwlock_unlock(&inode->lock);
    return damaged ? -EIO : 0;
}

int file_truncate(struct fs *fs, struct inode *inode, uint64_t size)
{
    if (size > STORE_MAX_FILE_BYTES)
        return -EFBIG;
    uint64_t before = inode->file.size;
    int status = store_truncate(fs->store, &inode->file, size);
    inode_count_size(fs, before, inode->file.size);
    if (!status && size < before)
        store_trim(fs->store, &inode->file, STORE_CONFIRMED);
    return status;
}

/*
 * A change to `inode` that can run out of room. `apply` runs under the locks, and runs again each
 * time that room has been found.
 */
struct change {
    struct inode *inode;
    struct inode *source; /* read from, if another file */
    uint64_t offset, length;
    ssize_t (*apply)(struct fs *fs, struct change *change);
    union {
        const struct fs_write *write;
        uint64_t source_offset;
        int mode;
    };
    bool writes;                   /* it writes the range's bytes, and may stop short */
    enum over_limit_reason reason; /* applies to the whole range */
    struct byte_range cleared;     /* by fallocate */
};

/*
 * Gives -EIO once for each time that earlier writes to the file turn out to have failed, and always
 * on a lost device.
 */
static int report_damage(struct fs *fs, struct store_file *file)
{
    if (store_lost(fs->store))
        return -EIO;
    uint32_t epoch = device_poison_epoch(store_device(fs->store));
    if (epoch == file->poison_epoch)
        return 0;
    file->poison_epoch = epoch;
    if (!store_damaged(fs->store, file, 0, MAP_END))
        return 0;
    /* Memory that another file left poisoned stays so until this file's write to it completes. */
    device_drain(store_device(fs->store));
    return store_damaged(fs->store, file, 0, MAP_END) ? -EIO : 0;
}

/*
 * Returns the reason for which the change may go over the volume's size, and sets `*length` to how
 * many of its first bytes that reason covers. The caller holds the inode's lock.
 */
static enum over_limit_reason reason_of(struct fs *fs, const struct change *change,
                                        uint64_t *length)
{
    const struct store_file *file = &change->inode->file;
    *length = change->length;
    if (!change->writes || change->reason == OVER_LIMIT_PROMISED)
        return change->reason;
    uint64_t reserved = store_reserved_bytes(fs->store, file, change->offset, change->length);
    *length = reserved ? reserved : change->length;
    return reserved ? OVER_LIMIT_PROMISED : change->reason;
}

/* Applies the change. When going over the size, it writes only the bytes that the reason covers. */
static ssize_t apply_covered_part(struct fs *fs, struct change *change, struct room_search *search)
{
    uint64_t whole = change->length, covered = whole;
    bool holds = !search->excess || reason_of(fs, change, &covered) == search->reason;
    change->length = covered;
    ssize_t result = holds ? change->apply(fs, change) : -ENOSPC;
    change->length = whole;
    if (result == -ENOSPC)
        search->reason = reason_of(fs, change, &covered);
    return result;
}

static ssize_t try_change(struct fs *fs, struct change *change, struct room_search *search)
{
    struct inode *inode = change->inode, *source = change->source;
    room_begin_try(fs, search);
    if (source && source->ino < inode->ino)
        pthread_rwlock_rdlock(&source->lock);
    pthread_rwlock_wrlock(&inode->lock);
    if (source && source->ino > inode->ino)
        pthread_rwlock_rdlock(&source->lock);

    inode->file.other_writers = access_other_writers(inode);
    uint64_t before = inode->file.size;
    ssize_t result = changes_admit(fs);
    if (!result)
        result = report_damage(fs, &inode->file);
    if (!result)
        result = apply_covered_part(fs, change, search);
    inode_count_size(fs, before, inode->file.size);

    if (source)
        pthread_rwlock_unlock(&source->lock);
    pthread_rwlock_unlock(&inode->lock);
    room_end_try(fs, search);
    return result;
}

static ssize_t run_change(struct fs *fs, struct change *change,
                          const struct fs_cancel_check *cancel_check)
{
    if (change->offset > STORE_MAX_FILE_BYTES ||
        change->length > STORE_MAX_FILE_BYTES - change->offset)
        return -EFBIG;
    struct room_search search = {0};
    ssize_t result;
    do
        result = try_change(fs, change, &search);
    while (result == -ENOSPC && !(result = room_await(fs, change->inode, cancel_check, &search)));
    return result;
}

static ssize_t apply_write(struct fs *fs, struct change *change)
{
    struct inode *inode = change->inode;
    const struct fs_write *write = change->write;
    size_t length = change->length;
    if (write->from_mapping)
        length = min_u64(length, sub_or_zero(inode->file.size, change->offset));
    struct store_source source = {write->data, write->holder, write->source, write->wait};
    ssize_t written =
        store_write(fs->store, &inode->file, change->offset,
                    store_source_after(source, change->offset - write->offset), length);
    /*
     * A write-back keeps an explicitly set mtime, since the stores to the mapping may predate it.
     */
    inode->mtime_chosen = inode->mtime_chosen && write->from_mapping;
    if (written > 0 && !inode->mtime_chosen)
        inode_modified(inode);
    return written == (ssize_t)length ? (ssize_t)change->length : written;
}

ssize_t fs_write(struct fs *fs, struct inode *inode, const struct fs_write *write,
                 const struct fs_cancel_check *cancel_check)
{
    if (inode->backed)
        return backing_write(inode, write);
    store_expect(fs->store, round_up(write->length, CHUNK_BYTES));
    /*
     * Many programs take a short write to mean a full volume, so carry on until it really is full.
     */
    size_t done = 0;
    enum over_limit_reason reason = write->from_mapping ? OVER_LIMIT_PROMISED
                                    : write->visible    ? OVER_LIMIT_VISIBLE
                                                        : OVER_LIMIT_NEVER;
    while (done < write->length) {
        struct change change = {
            inode,       NULL,           write->offset + done, write->length - done,
            apply_write, .write = write, .writes = true,       .reason = reason};
        ssize_t written = run_change(fs, &change, cancel_check);
        if (written < 0)
            return done && written != -EIO ? (ssize_t)done : written;
        done += (size_t)written;
    }
    return (ssize_t)done;
}

static ssize_t apply_preallocate(struct fs *fs, struct change *change)
{
    struct store_file *file = &change->inode->file;
    if (change->length < file->size)
        return store_truncate(fs->store, file, change->length);
    store_preallocate(fs->store, file, change->length);
    inode_modified(change->inode);
    return 0;
}

int fs_preallocate(struct fs *fs, struct inode *inode, uint64_t size)
{
    struct change change = {inode, .length = size, .apply = apply_preallocate};
    return inode->backed ? 0 : (int)run_change(fs, &change, NULL);
}

struct device_range fs_extent(struct fs *fs, const struct inode *inode, uint64_t offset,
                              uint64_t most)
{
    return store_extent(fs->store, &inode->file, offset, most);
}

static ssize_t apply_fallocate(struct fs *fs, struct change *change)
{
    struct store_file *file = &change->inode->file;
    bool punch = change->mode & FALLOC_FL_PUNCH_HOLE;
    int status = punch ? 0 : store_reserve(fs->store, file, change->offset, change->length);
    uint64_t version = file->version;
    uint64_t end = change->offset + change->length;
    if (!status && (punch || change->mode & FALLOC_FL_ZERO_RANGE)) {
        status = store_clear(fs->store, file, change->offset, change->length, punch);
        if (!status)
            change->cleared = (struct byte_range){change->offset, end};
        else if (file->version != version)
            change->cleared = (struct byte_range){round_up(change->offset, CHUNK_BYTES),
                                                  round_down(end, CHUNK_BYTES)};
    }
    if (!status && !(change->mode & FALLOC_FL_KEEP_SIZE) && end > file->size)
        status = store_truncate(fs->store, file, end);
    if (!status || file->version != version)
        inode_modified(change->inode);
    return status;
}

int fs_fallocate(struct fs *fs, struct inode *inode, int mode, uint64_t offset, uint64_t length,
                 const struct fs_cancel_check *cancel_check, struct byte_range *cleared)
{
    int action = mode & ~FALLOC_FL_KEEP_SIZE;
    bool known = !action || action == FALLOC_FL_ZERO_RANGE ||
                 mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
    struct change change = {inode, NULL, offset, length, apply_fallocate, .mode = mode};
    struct byte_range range = {offset, offset + length};
    int status = !known          ? -EOPNOTSUPP
                 : inode->backed ? backing_fallocate(inode, mode, range)
                                 : (int)run_change(fs, &change, cancel_check);
    if (inode->backed && action && !status)
        change.cleared = range;
    if (cleared)
        *cleared = change.cleared;
    return status;
}

static ssize_t apply_copy(struct fs *fs, struct change *change)
{
    struct inode *inode = change->inode;
    const struct store_file *from = &(change->source ? change->source : inode)->file;
    uint64_t length = min_u64(change->length, sub_or_zero(from->size, change->source_offset));
    if (!change->source && ranges_overlap(change->offset, length, change->source_offset, length))
        return -EINVAL;
    ssize_t copied =
        store_copy(fs->store, &inode->file, change->offset, from, change->source_offset, length);
    if (copied > 0) {
        inode_modified(inode);
        /* The copy may have taken on damage that its source has already reported. */
        inode->file.poison_epoch = 0;
    }
    return copied;
}

ssize_t fs_copy(struct fs *fs, struct inode *to, uint64_t to_offset, struct inode *from,
                uint64_t from_offset, uint64_t length, const struct fs_cancel_check *cancel_check)
{
    if (to->backed)
        return backing_copy(to, to_offset, from, from_offset, length);
    struct change change = {to,         from == to ? NULL : from,     to_offset,     length,
                            apply_copy, .source_offset = from_offset, .writes = true};
    return run_change(fs, &change, cancel_check);
}
