/*
 * The FUSE handlers. Each decodes its request, calls the filesystem or the control directory, and
 * replies once. There are none for locks, which the kernel then keeps itself.
 */
#pragma once

#include "fuse/daemon.h"

void ops_add_names(struct fuse_lowlevel_ops *ops);
void ops_add_listing(struct fuse_lowlevel_ops *ops);
void ops_add_attributes(struct fuse_lowlevel_ops *ops);
void ops_add_handles(struct fuse_lowlevel_ops *ops);
void ops_add_data(struct fuse_lowlevel_ops *ops);
void ops_add_control(struct fuse_lowlevel_ops *ops);

/* With the workers running: has the kernel write back and drop the pages of writable mappings. */
void ops_write_back_mappings(struct daemon *daemon);

/* Closes the files that the kernel never did. */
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

/* Replies with a count of bytes written, or with a negative errno, and returns that. */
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

/* The inode of the filesystem proper. Without one, it replies with an error and returns NULL. */
struct inode *inode_or_reply(fuse_req_t req, fuse_ino_t ino);

/* Who sent a request. End it with requester_free(). */
struct requester {
    struct caller caller;
    gid_t *many_groups;
    gid_t few_groups[64];
};

/*
 * Supplementary groups have to be read from /proc, so ask for them only where they matter. If they
 * cannot be read, the caller is left with none.
 */
const struct caller *requester_init(struct requester *requester, fuse_req_t req, bool with_groups);
void requester_free(struct requester *requester);

/* The start of that file in the calling thread's /proc directory; empty if it cannot be read. */
void requester_read(fuse_req_t req, const char *name, char *text, size_t room);

struct fuse_entry_param entry_of(struct inode *inode);

/* Replies with the inode, or with `status`. The kernel takes over the caller's reference. */
void reply_entry(fuse_req_t req, int status, struct inode *inode);

/* Clears what a write to the file must clear, and tells the kernel. */
void remove_file_privileges(fuse_req_t req, struct inode *inode, bool setid);

/* ops_share.c. `handle` is NULL for a control file. Returns false, with no reply, for other
 * commands. */
bool share_op_ioctl(fuse_req_t req, struct handle *handle, unsigned command, const void *in,
                    size_t in_size);

/* ops_control.c: the same requests, for nodes of the control directory */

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

/* What open put in the reply: a struct handle, or a struct control_handle. */
static inline void *handle_of(const struct fuse_file_info *info)
{
    return (void *)(uintptr_t)info->fh; /* NOLINT(performance-no-int-to-ptr) */
}
