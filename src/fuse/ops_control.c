/*
 * Requests for the control directory, /.vramfs, and all ioctls. No reply lets the kernel cache a
 * control file's name, attributes or data.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/ops.h"
#include "proto/protocol.h"

static struct control *control_of(fuse_req_t req)
{
    return daemon_of(req)->control;
}

void control_op_lookup(fuse_req_t req, fuse_ino_t dir, const char *name)
{
    struct control *control = control_of(req);
    struct requester requester;
    struct fuse_entry_param entry = {0};
    int status = control_lookup(control, dir, name,
                                requester_init(&requester, req, dir != FS_ROOT_INO), &entry.attr);
    requester_free(&requester);
    entry.ino = entry.attr.st_ino;
    if (status)
        reply_status(req, status);
    else
        fuse_reply_entry(req, &entry);
}

void control_op_getattr(fuse_req_t req, fuse_ino_t ino)
{
    struct stat st;
    int status = control_stat(control_of(req), ino, &st);
    if (status)
        reply_status(req, status);
    else
        fuse_reply_attr(req, &st, 0);
}

void control_op_remove(fuse_req_t req, fuse_ino_t dir, const char *name, bool directory)
{
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, false);
    reply_status(req, control_remove(control_of(req), dir, name, directory, caller));
    requester_free(&requester);
}

static void describe_open(struct fuse_file_info *info, struct control_handle *handle)
{
    info->fh = (uintptr_t)handle;
    info->direct_io = 1;
    info->noflush = 1;
}

/*
 * Reads the caller's umask from /proc. Jobs need it for the files that they create, and OPEN does
 * not carry it. If it cannot be read, the result keeps those files private.
 */
static mode_t umask_of(fuse_req_t req)
{
    char text[256];
    requester_read(req, "status", text, sizeof text);
    const char *line = strstr(text, "\nUmask:");
    return line ? (mode_t)strtoul(line + strlen("\nUmask:"), NULL, 8) & ACCESSPERMS : 077;
}

void control_op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct control *control = control_of(req);
    struct requester requester;
    struct control_handle *handle = NULL;
    requester_init(&requester, req, true);
    requester.caller.umask = umask_of(req);
    int status = control_open(control, ino, info->flags, &requester.caller, &handle);
    requester_free(&requester);
    describe_open(info, handle);
    if (status)
        reply_status(req, status);
    else if (fuse_reply_open(req, info))
        control_close(control, handle);
}

void control_op_create(fuse_req_t req, fuse_ino_t dir, const char *name,
                       struct fuse_file_info *info)
{
    struct control *control = control_of(req);
    struct requester requester;
    struct control_handle *handle = NULL;
    struct fuse_entry_param entry = {0};
    int status = control_make(control, dir, name, info->flags,
                              requester_init(&requester, req, true), &entry.attr, &handle);
    requester_free(&requester);
    entry.ino = entry.attr.st_ino;
    describe_open(info, handle);
    if (status)
        reply_status(req, status);
    else if (fuse_reply_create(req, &entry, info))
        control_close(control, handle);
}

void control_op_release(fuse_req_t req, const struct fuse_file_info *info)
{
    control_close(control_of(req), handle_of(info));
    reply_status(req, 0);
}

static void reply_read(void *req, const void *data, ssize_t length)
{
    if (length < 0)
        reply_status(req, length);
    else
        fuse_reply_buf(req, data, (size_t)length);
}

static void interrupt_read(fuse_req_t req, void *control)
{
    control_interrupt(control, req);
}

void control_op_read(fuse_req_t req, size_t size, off_t offset, const struct fuse_file_info *info)
{
    struct control *control = control_of(req);
    /* Register this first: once the read is waiting, another thread may reply and free `req`. */
    fuse_req_interrupt_func(req, interrupt_read, control);
    control_read(
        control, handle_of(info),
        (struct control_read){req, (uint64_t)offset, size, reply_read, request_interrupted});
}

void control_op_write(fuse_req_t req, const char *data, size_t size,
                      const struct fuse_file_info *info)
{
    reply_count(req, control_write(control_of(req), handle_of(info), data, size));
}

static int start_unmount(fuse_req_t req, struct control_handle *handle, const void *in)
{
    uint64_t mount_id;
    memcpy(&mount_id, in, sizeof mount_id);
    /* This succeeds only for the holder of the seal, so it is the check of rights too. */
    int status = control_ioctl(control_of(req), handle, CTL_LINGER, NULL, 0, NULL, 0);
    return status ? status : unmounter_start(daemon_of(req), mount_id);
}

static void op_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned command, void *argument,
                     struct fuse_file_info *info, unsigned flags, const void *in, size_t in_size,
                     size_t out_size)
{
    (void)argument;
    char *out = workers_staging()->data + STAGING_BYTES / 2; /* does not overlap `in` */
    int result = -ENOTTY;
    bool plain = !(flags & (FUSE_IOCTL_DIR | FUSE_IOCTL_UNRESTRICTED));
    if (plain &&
        share_op_ioctl(req, control_owns(ino) ? NULL : handle_of(info), command, in, in_size))
        return;
    if (plain && control_owns(ino) && command == CTL_UNMOUNT && in_size == sizeof(uint64_t))
        result = start_unmount(req, handle_of(info), in);
    else if (plain && control_owns(ino))
        result = control_ioctl(control_of(req), handle_of(info), command, in, in_size,
                               memset(out, 0, out_size), out_size);
    else if (plain && command == FILE_CONFIRM)
        result = fs_confirm(daemon_of(req)->fs, ((struct handle *)handle_of(info))->inode);
    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_ioctl(req, result, out, out_size);
}

void ops_add_control(struct fuse_lowlevel_ops *ops)
{
    ops->ioctl = op_ioctl;
}
