/*
 * Finds a node's file. The walk starts at the folder, takes one name at a time, and follows neither
 * a symlink nor "..", so no change to the folder can lead it outside.
 */
#include <string.h>
#include <sys/sysmacros.h>
#include <xxhash.h>

#include "fs/backing/internal.h"

#define FUSE_HANDLE_TYPE 0x81 /* XFS uses it too, but lies on a block device */

/* This asks no server, and so cannot wait for the volume's own daemon. */
static int identify(int fd, dev_t *device, ino_t *number)
{
    struct statx st;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &st))
        return -errno;
    *device = makedev(st.stx_dev_major, st.stx_dev_minor);
    *number = st.stx_ino;
    return 0;
}

/*
 * A file handle holds the inode's generation, and unlike FS_IOC_GETVERSION it needs only O_PATH.
 * That of a FUSE filesystem may change whenever the kernel forgets the file.
 */
uint64_t locate_generation(int fd, dev_t device)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } buffer = {.handle.handle_bytes = MAX_HANDLE_SZ};
    struct file_handle *handle = &buffer.handle;
    if (name_to_handle_at(fd, "", handle, &(int){0}, AT_EMPTY_PATH) ||
        (handle->handle_type == FUSE_HANDLE_TYPE && !major(device)))
        return 0;
    return XXH3_64bits(handle->f_handle, handle->handle_bytes);
}

static bool is_file_of(const struct node *node, int fd)
{
    dev_t device = 0;
    ino_t number = 0;
    return !identify(fd, &device, &number) && device == node->device && number == node->number &&
           node_has_generation(node, locate_generation(fd, device));
}

int locate_child(const struct backing *backing, int dir_fd, const char *name)
{
    dev_t device = 0;
    int fd = status_of(openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    int status = fd < 0 ? fd : identify(fd, &device, &(ino_t){0});
    if (!status && device != backing->volume)
        return fd;
    close_if_open(fd);
    return status ? status : -ELOOP;
}

static int duplicate(int fd)
{
    return status_of(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

/* Lists the names from the node up to the root, each with its NUL. The caller holds backing->lock.
 */
static int list_names(const struct node *node, struct buf *names)
{
    for (; node->parent; node = node->parent) {
        if (!node->name)
            return -ESTALE;
        buf_add(names, node->name, strlen(node->name) + 1);
    }
    return names->failed ? -ENOMEM : 0;
}

static int walk(const struct backing *backing, const struct buf *names)
{
    int fd = backing->root;
    for (size_t end = names->length; fd >= 0 && end;) {
        const char *border = memrchr(names->data, 0, end - 1),
                   *name = border ? border + 1 : names->data;
        end = (size_t)(name - names->data);
        int next =
            status_of(openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (end ? O_DIRECTORY : 0)));
        if (fd != backing->root)
            close(fd);
        fd = next;
    }
    return fd == backing->root ? duplicate(fd) : fd == -ENOENT || fd == -ENOTDIR ? -ESTALE : fd;
}

int node_locate_locked(struct node *node)
{
    struct backing *backing = node->backing;
    pthread_rwlock_rdlock(&node->fds_lock);
    int open_fd = node->read_fd >= 0 ? node->read_fd : node->write_fd,
        fd = open_fd >= 0 ? duplicate(open_fd) : 0;
    pthread_rwlock_unlock(&node->fds_lock);
    if (open_fd >= 0)
        return fd;

    struct buf names = {0};
    pthread_mutex_lock(&backing->lock);
    bool recent = node->recent >= 0;
    fd = recent ? duplicate(backing->recent[node->recent].fd) : list_names(node, &names);
    pthread_mutex_unlock(&backing->lock);
    if (!recent && !fd)
        fd = walk(backing, &names);
    buf_free(&names);
    if (recent || fd < 0 || is_file_of(node, fd))
        return fd;
    close(fd);
    return -ESTALE;
}

int node_locate(struct node *node)
{
    pthread_rwlock_rdlock(&node->backing->renaming);
    int fd = node_locate_locked(node);
    pthread_rwlock_unlock(&node->backing->renaming);
    return fd;
}

/* The type is checked first, since the number may now be that of a FIFO or a device. */
int node_open(struct node *node, const struct caller *caller, int flags)
{
    struct stat st;
    int place = node_locate(node);
    if (place < 0)
        return place;
    int fd = fstat(place, &st) ? -errno
             : (st.st_mode & S_IFMT) != node->inode.type
                 ? -ESTALE
                 : (int)AS_CALLER(caller,
                                  TEMP_FAILURE_RETRY(open(fd_path(place).text, flags | O_CLOEXEC)));
    close(place);
    return fd;
}
