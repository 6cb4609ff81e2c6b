/*
 * Opening and closing regular files. A file has one descriptor for all its readers and one for all
 * its writers, but each open is tried in the folder, as its caller.
 */
#include "base/clock.h"
#include "fs/backing/internal.h"

#define OPEN_FOR_EXECUTING 040 /* the kernel's flag for execve(), which needs no right to read */

/*
 * The first reader of a new file of at least this size waits up to that long, so that what it reads
 * can stay on the card.
 */
#define WORTH_WAITING_BYTES (256 * KIB)
#define OPEN_WAIT_TIME (10 * MILLISECOND)

/* The page cache may serve all of a file up to this size, so opening it counts as reading it. */
#define PAGE_CACHE_BYTES (128 * MIB)

static bool reads(int flags)
{
    return (flags & O_ACCMODE) == O_RDONLY || (flags & O_ACCMODE) == O_RDWR;
}

static bool writes(int flags)
{
    return (flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR;
}

/* The caller holds the inode's lock. */
static void set_fd(struct node *node, int *place, int fd)
{
    pthread_rwlock_wrlock(&node->fds_lock);
    int old = *place;
    *place = fd;
    pthread_rwlock_unlock(&node->fds_lock);
    close_if_open(old);
}

static void set_writer(struct node *node, const struct caller *caller)
{
    node->writer = (struct caller){.uid = caller->uid, .gid = caller->gid};
}

void open_adopt(struct node *node, int fd, const struct caller *caller)
{
    pthread_rwlock_wrlock(&node->inode.lock);
    if (fd >= 0)
        set_fd(node, &node->write_fd, fd);
    node->is_new = fd >= 0;
    set_writer(node, caller);
    node->holds_unnamed = fd >= 0 && !node->st.st_nlink;
    node->backing->unnamed_count += node->holds_unnamed;
    pthread_rwlock_unlock(&node->inode.lock);
}

static void close_unused(struct node *node)
{
    if (!node->writers && !node->holds_unnamed && !node->is_new) {
        node->overtaken = false;
        set_fd(node, &node->write_fd, -1);
    }
    if (node->handles || node->read_fd < 0)
        return;
    if (atomic_exchange(&node->cached_bytes, 0))
        posix_fadvise(node->read_fd, 0, 0, POSIX_FADV_DONTNEED);
    set_fd(node, &node->read_fd, -1);
}

void open_note_named(struct node *node)
{
    node->backing->unnamed_count -= node->holds_unnamed;
    node->holds_unnamed = node->is_new = false;
    close_unused(node);
}

/* A file that is append-only, by `chattr +a`, opens only with O_APPEND. */
static int open_write_fd(struct node *node, const struct caller *caller, bool may_append)
{
    int fd = node_open(node, caller, O_WRONLY);
    return fd == -EPERM && may_append ? node_open(node, caller, O_WRONLY | O_APPEND) : fd;
}

static void set_write_fd(struct node *node, int fd)
{
    set_fd(node, &node->write_fd, fd);
    node->only_appends = fcntl(fd, F_GETFL) & O_APPEND;
}

int open_allow_any_offset(struct node *node)
{
    if (node->write_fd >= 0 && node->only_appends && fcntl(node->write_fd, F_SETFL, 0))
        return -errno;
    node->only_appends = false;
    return 0;
}

int open_for_writing(struct node *node)
{
    if (node->write_fd >= 0 || !node->writers)
        return node->write_fd >= 0 ? node->write_fd : -EBADF;
    int fd = open_write_fd(node, NULL, true); /* the caller's right was checked at the open */
    if (fd >= 0)
        set_write_fd(node, fd);
    return fd;
}

static int open_for_reading(struct node *node, const struct caller *caller, int flags,
                            uint64_t patient_until)
{
    if (flags & OPEN_FOR_EXECUTING && backing_check(&node->inode, caller, X_OK))
        return -EACCES;
    int fd = node_open(node, flags & OPEN_FOR_EXECUTING ? NULL : caller, O_RDONLY);
    if (fd < 0)
        return fd;
    pthread_rwlock_rdlock(&node->inode.lock);
    bool waits = !node->trusted && !writes(flags),
         large = node->st.st_size >= (off_t)WORTH_WAITING_BYTES && !node->writers;
    pthread_rwlock_unlock(&node->inode.lock);
    uint64_t time = waits ? freshness_wait_time(fd) : 0;
    if (time && ((large && time <= OPEN_WAIT_TIME) || clock_now() + time <= patient_until))
        clock_sleep(time);
    return fd;
}

/*
 * Many programs open a file for both reading and writing, and then only read. Opening it for
 * writing in the folder would cost its cache, so that is put off until it is needed.
 */
static int check_writing(struct node *node, const struct caller *caller, int flags, int *fd)
{
    if (!reads(flags))
        return (*fd = open_write_fd(node, caller, flags & O_APPEND)) < 0 ? *fd : 0;
    return backing_check(&node->inode, caller, W_OK);
}

/* Takes over the two descriptors, which may be -1. The caller holds the inode's lock. */
static int add_handle(struct node *node, const struct caller *caller, int flags, int read_fd,
                      int write_fd)
{
    if (read_fd >= 0)
        set_fd(node, &node->read_fd, read_fd);
    if (write_fd >= 0 && node->write_fd < 0)
        set_write_fd(node, write_fd);
    else
        close_if_open(write_fd);
    int status = reads(flags) || writes(flags) ? freshness_validate(node, read_fd) : 0;
    /* Root gives way, so that nobody else writes past a quota or into the disk's reserve. */
    if (!status && writes(flags) && (!node->writers++ || !node->writer.uid))
        set_writer(node, caller);
    node->handles += !status;
    node->is_new = false;
    close_unused(node);
    if (status || !reads(flags))
        return status;
    store_begin_pass(&node->inode.file);
    store_cache_use(node->backing->fs->store, &node->inode.file, PAGE_CACHE_BYTES);
    return 0;
}

int folder_open(struct inode *inode, const struct caller *caller, int flags)
{
    struct node *node = node_of(inode);
    int read_fd = -1, write_fd = -1, status = 0;
    if (flags & O_CREAT) { /* its mode may forbid what its maker asked for */
        pthread_rwlock_rdlock(&node->fds_lock);
        status = read_fd = status_of(fcntl(node->write_fd, F_DUPFD_CLOEXEC, 0));
        pthread_rwlock_unlock(&node->fds_lock);
    } else if (reads(flags)) {
        status = read_fd = open_for_reading(node, caller, flags, 0);
    }
    if (status >= 0 && !(flags & O_CREAT) && writes(flags))
        status = check_writing(node, caller, flags, &write_fd);
    pthread_rwlock_wrlock(&inode->lock);
    if (status >= 0) {
        status = add_handle(node, caller, flags, read_fd, write_fd);
    } else {
        close_if_open(read_fd);
        node->is_new &= !(flags & O_CREAT);
        close_unused(node);
    }
    pthread_rwlock_unlock(&inode->lock);
    return status;
}

void folder_close(struct inode *inode, int flags)
{
    struct node *node = node_of(inode);
    pthread_rwlock_wrlock(&inode->lock);
    node->handles--;
    node->writers -= writes(flags);
    close_unused(node);
    pthread_rwlock_unlock(&inode->lock);
}

int folder_flush(struct inode *inode)
{
    struct node *node = node_of(inode);
    pthread_rwlock_rdlock(&node->fds_lock);
    int fd = node->write_fd >= 0 ? fcntl(node->write_fd, F_DUPFD_CLOEXEC, 0) : -1;
    pthread_rwlock_unlock(&node->fds_lock);
    return fd >= 0 ? status_of(close(fd)) : 0;
}

int folder_sync(struct inode *inode, bool data_only)
{
    struct node *node = node_of(inode);
    pthread_rwlock_rdlock(&node->fds_lock);
    int open_fd = node->write_fd >= 0 ? node->write_fd : node->read_fd;
    int fd = open_fd >= 0 ? status_of(fcntl(open_fd, F_DUPFD_CLOEXEC, 0)) : 0;
    pthread_rwlock_unlock(&node->fds_lock);
    if (open_fd < 0)
        fd = node_open(node, NULL, O_RDONLY);
    if (fd < 0)
        return fd == -ESTALE && S_ISDIR(inode->type) && !inode->nlink ? 0 : fd;
    int status = status_of(data_only ? fdatasync(fd) : fsync(fd));
    close(fd);
    return status;
}

int backing_freeze(struct inode *inode, const struct caller *caller, uint64_t patient_until,
                   struct store_file *out)
{
    struct node *node = node_of(inode);
    int fd = open_for_reading(node, caller, O_RDONLY, patient_until);
    if (fd < 0)
        return fd;
    pthread_rwlock_wrlock(&inode->lock);
    int status = freshness_validate(node, fd);
    if (!status) {
        store_begin_pass(&inode->file);
        *out = store_freeze(node->backing->fs->store, &inode->file);
    }
    pthread_rwlock_unlock(&inode->lock);
    close(fd);
    return status;
}
