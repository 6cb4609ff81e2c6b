/* Requests that look up, make and remove names. */
#include <errno.h>

#include "fuse/ops.h"

static void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    if (control_owns(parent) || control_owns_name(parent, name)) {
        control_op_lookup(req, parent, name);
        return;
    }
    struct inode *dir = inode_or_reply(req, parent), *inode = NULL;
    if (!dir)
        return;
    int status = fs_lookup(daemon_of(req)->fs, dir, name, &inode);
    /* An entry with inode number 0 lets the kernel cache that the name does not exist. */
    if (status == -ENOENT)
        fuse_reply_entry(req, &(struct fuse_entry_param){.entry_timeout = attr_timeout(dir)});
    else
        reply_entry(req, status, inode);
}

static void op_forget_multi(fuse_req_t req, size_t count, struct fuse_forget_data *list)
{
    struct daemon *daemon = daemon_of(req);
    for (size_t i = 0; i < count; i++) {
        struct inode *inode;
        if (!control_owns(list[i].ino) && list[i].ino != FS_ROOT_INO &&
            (inode = fs_inode(daemon->fs, list[i].ino)))
            fs_forget(daemon->fs, inode, list[i].nlookup);
    }
    fuse_reply_none(req);
}

static void op_forget(fuse_req_t req, fuse_ino_t ino, uint64_t count)
{
    op_forget_multi(req, 1, &(struct fuse_forget_data){ino, count});
}

static void make(fuse_req_t req, fuse_ino_t parent, const char *name, struct fs_node node)
{
    struct inode *dir = inode_or_reply(req, parent), *inode = NULL;
    if (!dir)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, node.mode & S_ISGID);
    int status = fs_make(daemon_of(req)->fs, dir, name, caller, node, &inode);
    requester_free(&requester);
    reply_entry(req, status, inode);
}

static void op_mknod(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t rdev)
{
    make(req, parent, name, (struct fs_node){.mode = mode, .rdev = rdev});
}

static void op_mkdir(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
    make(req, parent, name, (struct fs_node){.mode = S_IFDIR | (mode & ALLPERMS)});
}

static void op_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
    make(req, parent, name, (struct fs_node){.mode = S_IFLNK, .target = target});
}

static void op_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
    struct inode *inode = inode_or_reply(req, ino);
    struct inode *dir = inode ? inode_or_reply(req, parent) : NULL;
    if (!dir)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, false);
    reply_entry(req, fs_link(daemon_of(req)->fs, inode, dir, name, caller), inode);
    requester_free(&requester);
}

static void remove_name(fuse_req_t req, fuse_ino_t parent, const char *name, bool directory)
{
    if (control_owns(parent)) {
        control_op_remove(req, parent, name, directory);
        return;
    }
    struct inode *dir = inode_or_reply(req, parent);
    if (!dir)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, false);
    reply_status(req, fs_remove(daemon_of(req)->fs, dir, name, caller, directory));
    requester_free(&requester);
}

static void op_unlink(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    remove_name(req, parent, name, false);
}

static void op_rmdir(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    remove_name(req, parent, name, true);
}

static void op_rename(fuse_req_t req, fuse_ino_t from_parent, const char *from_name,
                      fuse_ino_t to_parent, const char *to_name, unsigned flags)
{
    struct inode *from = inode_or_reply(req, from_parent);
    struct inode *to = from ? inode_or_reply(req, to_parent) : NULL;
    if (!to)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, false);
    reply_status(req, fs_rename(daemon_of(req)->fs, from, from_name, to, to_name, caller, flags));
    requester_free(&requester);
}

void ops_add_names(struct fuse_lowlevel_ops *ops)
{
    ops->lookup = op_lookup;
    ops->forget = op_forget;
    ops->forget_multi = op_forget_multi;
    ops->mknod = op_mknod;
    ops->mkdir = op_mkdir;
    ops->symlink = op_symlink;
    ops->link = op_link;
    ops->unlink = op_unlink;
    ops->rmdir = op_rmdir;
    ops->rename = op_rename;
}
