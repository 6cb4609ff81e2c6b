/* What all handlers need. */
#include "fuse/ops.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct inode *inode_or_reply(fuse_req_t req, fuse_ino_t ino)
{
    struct inode *inode = control_owns(ino) ? NULL : fs_inode(daemon_of(req)->fs, ino);
    if (!inode)
        reply_status(req, control_owns(ino) ? -EPERM : -ESTALE);
    return inode;
}

const struct caller *requester_init(struct requester *requester, fuse_req_t req, bool with_groups)
{
    const struct fuse_ctx *context = fuse_req_ctx(req);
    requester->caller = (struct caller){context->uid, context->gid, .umask = context->umask};
    requester->many_groups = NULL;
    with_groups = with_groups || (folder_path(daemon_of(req)->fs) && !geteuid());
    if (!with_groups || context->uid == 0)
        return &requester->caller;

    gid_t *groups = requester->few_groups;
    int room = ARRAY_LEN(requester->few_groups);
    int count = fuse_req_getgroups(req, room, groups);
    if (count > room) {
        room = count;
        groups = requester->many_groups = calloc((size_t)room, sizeof *groups);
        count = groups ? fuse_req_getgroups(req, room, groups) : 0;
    }
    requester->caller.groups = groups;
    requester->caller.group_count = count > 0 && count <= room ? (size_t)count : 0;
    return &requester->caller;
}

void requester_free(struct requester *requester)
{
    free(requester->many_groups);
}

void requester_read(fuse_req_t req, const char *name, char *text, size_t room)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", (long)fuse_req_ctx(req)->pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, room - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
}

struct fuse_entry_param entry_of(struct inode *inode)
{
    struct fuse_entry_param entry = {
        .ino = fs_ino(inode),
        .attr_timeout = attr_timeout(inode),
        .entry_timeout = attr_timeout(inode),
    };
    fs_stat(inode, &entry.attr);
    return entry;
}

void reply_entry(fuse_req_t req, int status, struct inode *inode)
{
    if (status) {
        reply_status(req, status);
        return;
    }
    struct fs *fs = daemon_of(req)->fs;
    struct fuse_entry_param entry = entry_of(inode);
    if (fuse_reply_entry(req, &entry))
        fs_forget(fs, inode, 1);
}

void remove_file_privileges(fuse_req_t req, struct inode *inode, bool setid)
{
    if (!fs_privileged(inode))
        return;
    struct daemon *daemon = daemon_of(req);
    struct requester requester;
    struct stat st = {0};
    fs_setattr(daemon->fs, inode, requester_init(&requester, req, true),
               FS_CLEAR_CAPABILITY | (setid ? FS_CLEAR_SETID : 0), &st);
    requester_free(&requester);
    /*
     * A negative offset invalidates only the attributes. That takes no lock in the kernel that a
     * request could hold, so it is safe inside a handler.
     */
    fuse_lowlevel_notify_inval_inode(daemon->session, fs_ino(inode), -1, 0);
}
