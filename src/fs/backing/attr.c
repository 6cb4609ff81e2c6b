/* The attributes and extended attributes of backed files. */
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "fs/backing/internal.h"

void backing_stat(struct inode *inode, struct stat *st)
{
    struct node *node = node_of(inode);
    pthread_rwlock_rdlock(&inode->lock);
    *st = node->st;
    pthread_rwlock_unlock(&inode->lock);
    st->st_ino = node_shown_number(node->backing, node->device, node->number);
    if (S_ISREG(inode->type))
        st->st_blksize = STAGING_BYTES;
}

/* A file that has no name left keeps the attributes that it had, for whoever still holds it. */
int folder_refresh(struct inode *inode)
{
    struct node *node = node_of(inode);
    int fd = node_locate(node), status = fd < 0 ? fd : node_observe(node, fd);
    close_if_open(fd);
    if (status != -ESTALE)
        return status;
    pthread_rwlock_rdlock(&inode->lock);
    bool removed = node->removed;
    pthread_rwlock_unlock(&inode->lock);
    return removed ? 0 : status;
}

int folder_statfs(struct inode *inode, struct statvfs *st)
{
    struct backing *backing = node_of(inode)->backing;
    room_await_deletions(backing->fs);
    int fd = node_locate(node_of(inode)),
        status = status_of(fstatvfs(fd >= 0 ? fd : backing->root, st));
    close_if_open(fd);
    return status;
}

static int check_right(int fd, const struct caller *caller, int wanted)
{
    return (int)AS_CALLER(caller, faccessat(AT_FDCWD, fd_path(fd).text, wanted, AT_EACCESS));
}

int backing_check(struct inode *inode, const struct caller *caller, int wanted)
{
    int fd = node_locate(node_of(inode));
    int status = fd < 0 ? fd : check_right(fd, caller, wanted);
    close_if_open(fd);
    return status;
}

/*
 * Locks the inode, and returns a descriptor of it or a negative errno. Call end_change() either
 * way. A writer must stay able to write, whatever the change does to its rights.
 */
static int begin_change(struct node *node)
{
    pthread_rwlock_wrlock(&node->inode.lock);
    if (S_ISREG(node->inode.type))
        open_for_writing(node);
    int fd = node_locate(node), status = fd < 0 ? 0 : freshness_observe(node, fd);
    if (status)
        close(fd);
    return status ? status : fd;
}

static int end_change(struct node *node, int fd, ssize_t status)
{
    if (fd >= 0)
        freshness_note_attributes(node, fd);
    pthread_rwlock_unlock(&node->inode.lock);
    close_if_open(fd);
    return (int)status;
}

/* Setting attributes */

static ssize_t set_size(struct node *node, int fd, const struct caller *caller, off_t size)
{
    if (!S_ISREG(node->inode.type))
        return S_ISDIR(node->inode.type) ? -EISDIR : -EINVAL;
    ssize_t status = AS_CALLER(caller, node->write_fd >= 0 ? ftruncate(node->write_fd, size)
                                                           : truncate(fd_path(fd).text, size));
    if (!status)
        freshness_note_write(node, fd, (struct byte_range){0});
    return status;
}

/* Whoever may write to a file clears these bits, without being its owner. So the daemon does it. */
static bool only_clears_setid(mode_t before, mode_t after)
{
    mode_t changed = (before ^ after) & ALLPERMS;
    return changed && !(changed & after) && !(changed & ~(mode_t)(S_ISUID | S_ISGID));
}

/* If the daemon may not, the folder's own filesystem does it at the write. */
static void clear_setid(int fd, const struct caller *caller)
{
    struct stat st;
    if (fstat(fd, &st) || S_ISDIR(st.st_mode))
        return;
    bool keeps_setgid =
        !(st.st_mode & S_IXGRP) && (!caller->uid || caller_in_group(caller, st.st_gid));
    mode_t cleared = st.st_mode & (S_ISUID | (keeps_setgid ? 0 : S_ISGID));
    if (cleared)
        chmod(fd_path(fd).text, st.st_mode & ALLPERMS & ~cleared);
}

static ssize_t set_fields(struct node *node, int fd, const struct caller *caller, unsigned fields,
                          const struct stat *st)
{
    ssize_t status = fields & FS_SET_SIZE ? set_size(node, fd, caller, st->st_size) : 0;
    if (!status && fields & (FS_SET_UID | FS_SET_GID))
        status = AS_CALLER(caller,
                           fchownat(fd, "", fields & FS_SET_UID ? st->st_uid : (uid_t)-1,
                                    fields & FS_SET_GID ? st->st_gid : (gid_t)-1, AT_EMPTY_PATH));
    if (!status && fields & FS_CLEAR_SETID)
        clear_setid(fd, caller);
    if (!status && fields & FS_SET_MODE) {
        bool as_daemon = only_clears_setid(node->st.st_mode, st->st_mode) &&
                         caller->uid != node->st.st_uid &&
                         (node->writers || !check_right(fd, caller, W_OK));
        status = S_ISLNK(node->inode.type)
                     ? -EOPNOTSUPP
                     : AS_CALLER(as_daemon ? NULL : caller,
                                 chmod(fd_path(fd).text, st->st_mode & ALLPERMS));
    }
    /* Truncating sets the time by itself, and needs no more than the right to write. */
    bool sets_mtime =
        fields & FS_SET_MTIME && !(fields & FS_SET_SIZE && st->st_mtim.tv_nsec == UTIME_NOW);
    const struct timespec omitted = {.tv_nsec = UTIME_OMIT};
    const struct timespec times[] = {fields & FS_SET_ATIME ? st->st_atim : omitted,
                                     sets_mtime ? st->st_mtim : omitted};
    if (!status && (fields & FS_SET_ATIME || sets_mtime))
        status = AS_CALLER(caller, utimensat(AT_FDCWD, fd_path(fd).text, times, 0));
    /* chown(-1, -1) sets only the ctime. */
    if (!status && !(fields & ~(unsigned)FS_CLEAR_SETID))
        AS_CALLER(caller, fchownat(fd, "", (uid_t)-1, (gid_t)-1, AT_EMPTY_PATH));
    return status;
}

int backing_setattr(struct inode *inode, const struct caller *caller, unsigned fields,
                    struct stat *st)
{
    struct node *node = node_of(inode);
    int fd = begin_change(node);
    int status = end_change(node, fd, fd < 0 ? fd : set_fields(node, fd, caller, fields, st));
    backing_stat(inode, st);
    return status;
}

/* Extended attributes */

ssize_t backing_getxattr(struct inode *inode, const char *name, void *value, size_t size)
{
    int fd = node_locate(node_of(inode));
    bool is_acl = !strcmp(name, XATTR_ACCESS_ACL) || !strcmp(name, XATTR_DEFAULT_ACL);
    ssize_t result = fd < 0 ? fd : AS_CALLER(NULL, getxattr(fd_path(fd).text, name, value, size));
    close_if_open(fd);
    /* The kernel asks for the ACL to check a right, and would take any other error for a refusal.
     */
    return is_acl && result == -EOPNOTSUPP ? -ENODATA : result;
}

ssize_t backing_listxattr(struct inode *inode, const struct caller *caller, char *names,
                          size_t size)
{
    int fd = node_locate(node_of(inode));
    ssize_t result = fd < 0 ? fd : AS_CALLER(caller, listxattr(fd_path(fd).text, names, size));
    close_if_open(fd);
    return result;
}

int backing_setxattr(struct inode *inode, const struct caller *caller, const char *name,
                     const void *value, size_t size, int flags)
{
    int fd = begin_change(node_of(inode));
    return end_change(
        node_of(inode), fd,
        fd < 0 ? fd : AS_CALLER(caller, setxattr(fd_path(fd).text, name, value, size, flags)));
}

/* The kernel has a file's capabilities removed for whoever writes to it. */
int backing_removexattr(struct inode *inode, const struct caller *caller, const char *name)
{
    int fd = begin_change(node_of(inode));
    const struct caller *remover = strcmp(name, XATTR_CAPABILITY) ? caller : NULL;
    return end_change(node_of(inode), fd,
                      fd < 0 ? fd : AS_CALLER(remover, removexattr(fd_path(fd).text, name)));
}

static int copy_xattrs(struct fs *fs, int fd, struct inode *copy)
{
    ssize_t length = listxattr(fd_path(fd).text, NULL, 0);
    if (length <= 0)
        return !length || errno == EOPNOTSUPP ? 0 : -errno;
    char *names = malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX), *value = names + XATTR_LIST_MAX;
    if (!names)
        return -ENOMEM;
    int status = status_of(length = listxattr(fd_path(fd).text, names, XATTR_LIST_MAX));
    for (const char *name = names; status >= 0 && name < names + length; name += strlen(name) + 1) {
        int size = status_of(getxattr(fd_path(fd).text, name, value, XATTR_SIZE_MAX));
        status = size == -ENODATA ? 0
                 : size < 0       ? size
                                  : xattr_store(fs, copy, name, value, (size_t)size);
    }
    free(names);
    return status < 0 ? status : 0;
}

int backing_describe(struct inode *inode, struct inode *copy)
{
    struct stat st;
    backing_stat(inode, &st);
    *copy = (struct inode){.ino = inode->ino,
                           .type = inode->type,
                           .permissions = st.st_mode & ALLPERMS,
                           .nlink = (uint32_t)st.st_nlink,
                           .uid = st.st_uid,
                           .gid = st.st_gid,
                           .atime = st.st_atim,
                           .mtime = st.st_mtim};
    int fd = node_locate(node_of(inode)),
        status = fd < 0 ? fd : copy_xattrs(node_of(inode)->backing->fs, fd, copy);
    close_if_open(fd);
    return status;
}
