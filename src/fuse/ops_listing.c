/* Reading directories. Cookies are stable, so an open directory needs no state, unless it is
 * backed. */
#include "fuse/ops.h"

/*
 * The most entries in one READDIRPLUS reply. Each passes a reference to its inode to the kernel,
 * and the inodes are remembered so that the references can be released if the reply fails.
 */
#define MAX_HELD 1024

struct listing {
    fuse_req_t req;
    char *data;
    size_t length, room;
    bool with_attributes;
    size_t held_count;
    struct inode *held[MAX_HELD];
};

static bool add_entry(const struct fs_entry *entry, void *context)
{
    struct listing *listing = context;
    bool held = listing->with_attributes && entry->inode;
    struct fuse_entry_param param = {.attr = {.st_ino = entry->ino, .st_mode = entry->type}};
    if (held)
        param = entry_of(entry->inode);
    char *at = listing->data + listing->length;
    size_t room = listing->room - listing->length;
    off_t cookie = (off_t)entry->cookie;
    size_t length =
        listing->with_attributes
            ? fuse_add_direntry_plus(listing->req, at, room, entry->name, &param, cookie)
            : fuse_add_direntry(listing->req, at, room, entry->name, &param.attr, cookie);
    if (length > room)
        return false;
    listing->length += length;
    if (held) {
        fs_hold(entry->inode);
        listing->held[listing->held_count++] = entry->inode;
    }
    return listing->held_count < MAX_HELD;
}

static void list(fuse_req_t req, fuse_ino_t ino, size_t size, off_t cookie,
                 const struct fuse_file_info *info, bool with_attributes)
{
    struct daemon *daemon = daemon_of(req);
    struct listing listing = {
        req, workers_staging()->data, 0, min_u64(size, STAGING_BYTES), with_attributes, 0, {0}};
    int status;
    if (control_owns(ino)) {
        struct requester requester;
        status = control_list(daemon->control, ino, (uint64_t)cookie,
                              requester_init(&requester, req, true), add_entry, &listing);
        requester_free(&requester);
    } else if (info->fh) {
        status = folder_list(handle_of(info), (uint64_t)cookie, add_entry, &listing);
        status = listing.length ? 0 : status;
    } else {
        struct inode *dir = inode_or_reply(req, ino);
        if (!dir)
            return;
        status = fs_list(daemon->fs, dir, (uint64_t)cookie, add_entry, &listing);
    }
    if (status)
        reply_status(req, status);
    else if (fuse_reply_buf(req, listing.data, listing.length))
        while (listing.held_count)
            fs_forget(daemon->fs, listing.held[--listing.held_count], 1);
}

static void op_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t cookie,
                       struct fuse_file_info *info)
{
    list(req, ino, size, cookie, info, false);
}

static void op_readdirplus(fuse_req_t req, fuse_ino_t ino, size_t size, off_t cookie,
                           struct fuse_file_info *info)
{
    list(req, ino, size, cookie, info, true);
}

static void op_opendir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    struct inode *dir = control_owns(ino) ? NULL : inode_or_reply(req, ino);
    if (!dir && !control_owns(ino))
        return;
    struct folder_listing *listing = NULL;
    struct requester requester;
    int status =
        dir ? folder_open_listing(dir, requester_init(&requester, req, false), &listing) : 0;
    if (dir)
        requester_free(&requester);
    info->fh = (uintptr_t)listing;
    if (status)
        reply_status(req, status);
    else if (fuse_reply_open(req, info))
        folder_close_listing(listing);
}

static void op_releasedir(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    (void)ino;
    folder_close_listing(handle_of(info));
    reply_status(req, 0);
}

static void op_fsyncdir(fuse_req_t req, fuse_ino_t ino, int data_only, struct fuse_file_info *info)
{
    struct inode *dir = info->fh ? fs_inode(daemon_of(req)->fs, ino) : NULL;
    reply_status(req, dir ? folder_sync(dir, data_only) : 0);
}

void ops_add_backed_listing(struct fuse_lowlevel_ops *ops)
{
    ops->opendir = op_opendir;
    ops->releasedir = op_releasedir;
    ops->fsyncdir = op_fsyncdir;
}

void ops_add_listing(struct fuse_lowlevel_ops *ops)
{
    ops->readdir = op_readdir;
    ops->readdirplus = op_readdirplus;
}
