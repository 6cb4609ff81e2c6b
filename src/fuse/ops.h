/*
 * The FUSE handlers. Each decodes its request, calls the filesystem or the control directory, and
 * replies once. There are no handlers for file locks, so the kernel manages those itself.
 */
#pragma once

#include "fuse/daemon.h"

/* Each of these fills in the handlers that the ops_*.c file of the same name defines. */
void ops_add_names(struct fuse_lowlevel_ops *ops);
void ops_add_listing(struct fuse_lowlevel_ops *ops);
void ops_add_attributes(struct fuse_lowlevel_ops *ops);
void ops_add_handles(struct fuse_lowlevel_ops *ops);
void ops_add_data(struct fuse_lowlevel_ops *ops);
void ops_add_control(struct fuse_lowlevel_ops *ops);

/* The further handlers of a backed volume. */
void ops_add_backed_listing(struct fuse_lowlevel_ops *ops);
void ops_add_backed_handles(struct fuse_lowlevel_ops *ops);

/*
 * Makes the kernel write back and invalidate the pages of every file that may be mapped for
 * writing. Call it when the daemon stops, while the workers still run. From then on, READs into the
 * page cache are refused.
 */
void ops_write_back_mappings(struct daemon *daemon);

/* Closes the handles for which the kernel never sent RELEASE. The workers must have ended. */
void ops_close_handles(struct daemon *daemon);

/* ops.c */

static inline struct daemon *daemon_of(fuse_req_t req)
{
    return fuse_req_userdata(req);
}

/* Replies with success, or with a negative errno. */
static inline void reply_status(fuse_req_t req, ssize_t status)
{
    fuse_reply_err(req, (int)-status);
}

/* Replies with a count of bytes written, or with a negative errno. Returns `result`. */
static inline ssize_t reply_count(fuse_req_t req, ssize_t result)
{
    if (result < 0)
        reply_status(req, result);
    else
        fuse_reply_write(req, (size_t)result);
    return result;
}

static inline bool request_interrupted(void *req)
{
    return fuse_req_interrupted(req);
}

/*
 * Returns the volume's inode with that number. If there is none, or the number is that of a control
 * file, it replies with an error and returns NULL.
 */
struct inode *inode_or_reply(fuse_req_t req, fuse_ino_t ino);

/* The credentials of the process that sent a request. Release them with requester_free(). */
struct requester {
    struct caller caller;
    gid_t *many_groups;
    gid_t few_groups[64];
};

/*
 * Supplementary groups have to be read from /proc, so ask for them only where they matter, as they
 * always do in a backing folder. If they cannot be read, the caller is left with none.
 */
const struct caller *requester_init(struct requester *requester, fuse_req_t req, bool with_groups);
void requester_free(struct requester *requester);

/*
 * Reads the start of /proc/TID/`name` for the thread that sent the request, as a string of fewer
 * than `room` bytes. The string is empty if the file cannot be read.
 */
void requester_read(fuse_req_t req, const char *name, char *text, size_t room);

struct fuse_entry_param entry_of(struct inode *inode);

/*
 * Replies with `status` if that is an error, and otherwise with the inode. In the second case the
 * caller's reference to the inode passes to the kernel, or is released if the reply fails.
 */
void reply_entry(fuse_req_t req, int status, struct inode *inode);

/*
 * Removes the file's capabilities, as any write must, and with `setid` also its setuid and setgid
 * bits. Tells the kernel that the attributes have changed.
 */
void remove_file_privileges(fuse_req_t req, struct inode *inode, bool setid);

/*
 * ops_share.c: serves an ioctl of proto/share.h. `handle` is NULL for a control file. Returns
 * false, without replying, if the command is not one of those.
 */
bool share_op_ioctl(fuse_req_t req, struct handle *handle, unsigned command, const void *in,
                    size_t in_size);

/* ops_control.c: the handlers pass requests for nodes of /.vramfs on to these functions */

void control_op_lookup(fuse_req_t req, fuse_ino_t dir, const char *name);
void control_op_getattr(fuse_req_t req, fuse_ino_t ino);
void control_op_remove(fuse_req_t req, fuse_ino_t dir, const char *name, bool directory);
void control_op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info);
void control_op_create(fuse_req_t req, fuse_ino_t dir, const char *name,
                       struct fuse_file_info *info);
void control_op_release(fuse_req_t req, const struct fuse_file_info *info);
void control_op_read(fuse_req_t req, size_t size, off_t offset, const struct fuse_file_info *info);
void control_op_write(fuse_req_t req, const char *data, size_t size,
                      const struct fuse_file_info *info);

/* The handle that the reply to OPEN or CREATE carried: a struct handle or control_handle. */
static inline void *handle_of(const struct fuse_file_info *info)
{
    return (void *)(uintptr_t)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}
