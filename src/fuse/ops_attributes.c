/* Requests about attributes, extended attributes and the volume as a whole. */
#include <errno.h>
#include <unistd.h>

#include "fuse/cache/cache.h"
#include "fuse/ops.h"
#include "fuse/wire.h"

static void op_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    (void)info;
    struct inode *inode;
    struct stat st;
    if (control_owns(ino)) {
        control_op_getattr(req, ino);
    } else if ((inode = inode_or_reply(req, ino))) {
        int status = fs_is_backed(inode) ? folder_refresh(inode) : 0;
        fs_stat(inode, &st);
        if (status)
            reply_status(req, status);
        else
            fuse_reply_attr(req, &st, attr_timeout(inode));
    }
}

static unsigned decode_fields(int to_set, struct stat *st)
{
    static const struct {
        int theirs;
        unsigned ours;
    } fields[] = {
        {FUSE_SET_ATTR_MODE, FS_SET_MODE},
        {FUSE_SET_ATTR_UID, FS_SET_UID | FS_CLEAR_CAPABILITY},
        {FUSE_SET_ATTR_GID, FS_SET_GID | FS_CLEAR_CAPABILITY},
        {FUSE_SET_ATTR_SIZE, FS_SET_SIZE},
        {FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_ATIME_NOW, FS_SET_ATIME},
        {FUSE_SET_ATTR_MTIME | FUSE_SET_ATTR_MTIME_NOW, FS_SET_MTIME},
    };
    unsigned decoded = wire_request()->clears_setid ? FS_CLEAR_SETID : 0;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        decoded |= to_set & fields[i].theirs ? fields[i].ours : 0;
    if (to_set & FUSE_SET_ATTR_ATIME_NOW)
        st->st_atim.tv_nsec = UTIME_NOW;
    if (to_set & FUSE_SET_ATTR_MTIME_NOW)
        st->st_mtim.tv_nsec = UTIME_NOW;
    return decoded;
}

/*
 * chown(-1, -1) arrives as a SETATTR that sets nothing, and must clear setuid and setgid. The
 * kernel has checked no permission for such a request, so the daemon does.
 */
static bool implies_clearing_setid(struct inode *inode, const struct caller *caller)
{
    struct stat st;
    fs_stat(inode, &st);
    return wire_leaves_setid() && (st.st_uid == caller->uid || fs_may(inode, caller, W_OK));
}

static void op_setattr(fuse_req_t req, fuse_ino_t ino, struct stat *st, int to_set,
                       struct fuse_file_info *info)
{
    (void)info;
    unsigned fields = decode_fields(to_set, st);
    if (control_owns(ino) && !(fields & (FS_SET_MODE | FS_SET_UID | FS_SET_GID))) {
        /* A shell's `>` truncates the file first, so pretend that this succeeds. */
        control_op_getattr(req, ino);
        return;
    }
    struct inode *inode = inode_or_reply(req, ino);
    if (!inode)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, fs_privileged(inode));
    if (!fields && implies_clearing_setid(inode, caller))
        fields = FS_CLEAR_SETID;
    int status = fs_setattr(daemon_of(req)->fs, inode, caller, fields, st);
    requester_free(&requester);
    if (!status && fields & FS_SET_SIZE)
        cache_note_size(daemon_of(req)->cache, inode, (uint64_t)st->st_size);
    if (status)
        reply_status(req, status);
    else
        fuse_reply_attr(req, st, attr_timeout(inode));
}

static void op_readlink(fuse_req_t req, fuse_ino_t ino)
{
    struct inode *inode = inode_or_reply(req, ino);
    if (!inode)
        return;
    const char *target;
    int status = fs_readlink(daemon_of(req)->fs, inode, &target);
    if (status)
        reply_status(req, status);
    else
        fuse_reply_readlink(req, target);
}

static void reply_folder_statfs(fuse_req_t req, fuse_ino_t ino)
{
    struct inode *inode = inode_or_reply(req, control_owns(ino) ? FS_ROOT_INO : ino);
    struct statvfs st;
    int status = inode ? folder_statfs(inode, &st) : 0;
    if (status)
        reply_status(req, status);
    else if (inode)
        fuse_reply_statfs(req, &st);
}

static void op_statfs(fuse_req_t req, fuse_ino_t ino)
{
    if (folder_path(daemon_of(req)->fs)) {
        reply_folder_statfs(req, ino);
        return;
    }
    struct fs_usage usage = fs_usage(daemon_of(req)->fs);
    uint64_t free_blocks =
        sub_or_zero(usage.store.total_bytes, usage.store.used_bytes) / STORE_BLOCK_BYTES;
    struct statvfs st = {
        .f_bsize = STORE_BLOCK_BYTES,
        .f_frsize = STORE_BLOCK_BYTES,
        .f_blocks = usage.store.total_bytes / STORE_BLOCK_BYTES,
        .f_bfree = free_blocks,
        .f_bavail = free_blocks,
        .f_files = usage.max_inodes,
        .f_ffree = sub_or_zero(usage.max_inodes, usage.inodes),
        .f_namemax = FS_NAME_MAX,
    };
    fuse_reply_statfs(req, &st);
}

/* If `room` is not 0, the value or list is in the worker's staging buffer. */
static void reply_xattr(fuse_req_t req, size_t room, ssize_t length)
{
    if (length < 0)
        reply_status(req, length);
    else if (room)
        fuse_reply_buf(req, workers_staging()->data, (size_t)length);
    else
        fuse_reply_xattr(req, (size_t)length);
}

static void op_getxattr(fuse_req_t req, fuse_ino_t ino, const char *name, size_t room)
{
    struct inode *inode;
    if (control_owns(ino))
        reply_status(req, -ENODATA);
    else if ((inode = inode_or_reply(req, ino)))
        /* The value may overwrite `name` in this buffer, but only after the name has been used. */
        reply_xattr(req, room, fs_getxattr(inode, name, workers_staging()->data, room));
}

static void op_listxattr(fuse_req_t req, fuse_ino_t ino, size_t room)
{
    struct inode *inode;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, false);
    if (control_owns(ino))
        reply_xattr(req, room, 0);
    else if ((inode = inode_or_reply(req, ino)))
        reply_xattr(req, room, fs_listxattr(inode, caller, workers_staging()->data, room));
    requester_free(&requester);
}

static void op_setxattr(fuse_req_t req, fuse_ino_t ino, const char *name, const char *value,
                        size_t size, int flags)
{
    struct inode *inode = inode_or_reply(req, ino);
    if (!inode)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, fs_privileged(inode));
    reply_status(req, fs_setxattr(daemon_of(req)->fs, inode, caller, name, value, size, flags));
    requester_free(&requester);
}

static void op_removexattr(fuse_req_t req, fuse_ino_t ino, const char *name)
{
    struct inode *inode = inode_or_reply(req, ino);
    if (!inode)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, false);
    reply_status(req, fs_removexattr(daemon_of(req)->fs, inode, caller, name));
    requester_free(&requester);
}

void ops_add_attributes(struct fuse_lowlevel_ops *ops)
{
    ops->getattr = op_getattr;
    ops->setattr = op_setattr;
    ops->readlink = op_readlink;
    ops->statfs = op_statfs;
    ops->getxattr = op_getxattr;
    ops->listxattr = op_listxattr;
    ops->setxattr = op_setxattr;
    ops->removexattr = op_removexattr;
}
