/* Opening and closing files. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "fs/changes.h"
#include "fuse/cache/cache.h"
#include "fuse/ops.h"
#include "fuse/wire.h"

/*
 * The limit on open handles grows with metadata_size. Handles are not charged to the metadata
 * budget, so that files can still be opened and read when that is used up.
 */
#define METADATA_BYTES_PER_HANDLE 256
#define LEAST_HANDLE_LIMIT 4096

static void free_handle(struct daemon *daemon, struct handle *handle)
{
    daemon->handle_count -= handle != NULL;
    free(handle);
}

static int new_handle(struct daemon *daemon, struct handle **out)
{
    uint64_t metadata = daemon->options->fs.metadata_bytes;
    uint64_t limit =
        max_u64((metadata ? metadata : FS_DEFAULT_METADATA_BYTES) / METADATA_BYTES_PER_HANDLE,
                LEAST_HANDLE_LIMIT);
    bool allowed = ++daemon->handle_count <= limit;
    *out = allowed ? calloc(1, sizeof **out) : NULL;
    if (*out)
        return 0;
    daemon->handle_count--;
    if (allowed)
        return -ENOMEM;
    log_warning_rarely(&daemon->next_handles_warning,
                       "the limit of %" PRIu64
                       " open files is reached: close some, or mount with a larger metadata_size",
                       limit);
    return -ENFILE;
}

static int open_in_folder(fuse_req_t req, struct handle *handle)
{
    struct requester requester;
    int status = folder_open(handle->inode, requester_init(&requester, req, false), handle->flags);
    requester_free(&requester);
    handle->opened_in_folder = !status;
    return status;
}

/* The caller must call close_handle() even if this fails. */
static int open_handle(fuse_req_t req, struct handle *handle, struct inode *inode,
                       const struct fuse_file_info *info)
{
    struct daemon *daemon = daemon_of(req);
    handle->inode = inode;
    handle->ino = fs_ino(inode);
    handle->flags = info->flags;
    handle->info = *info;
    handle->info.fh = (uintptr_t)handle;
    fs_hold(inode); /* RELEASE and FORGET may be handled in either order */
    fs_open(daemon->fs, inode);
    int status = fs_is_backed(inode) ? open_in_folder(req, handle) : 0;
    if (!status)
        status = cache_open(daemon->cache, handle, &handle->info);

    pthread_mutex_lock(&daemon->handles_lock);
    handle->next = daemon->handles;
    if (handle->next)
        handle->next->previous = handle;
    daemon->handles = handle;
    pthread_mutex_unlock(&daemon->handles_lock);
    return status;
}

static void close_handle(struct daemon *daemon, struct handle *handle)
{
    cache_close(daemon->cache, handle);
    workers_mark_recorded();

    pthread_mutex_lock(&daemon->handles_lock);
    *(handle->previous ? &handle->previous->next : &daemon->handles) = handle->next;
    if (handle->next)
        handle->next->previous = handle->previous;
    pthread_mutex_unlock(&daemon->handles_lock);

    stream_reader_close(&handle->reader);
    if (handle->opened_in_folder)
        folder_close(handle->inode, handle->flags);
    fs_close(daemon->fs, handle->inode, handle->written);
    fs_forget(daemon->fs, handle->inode, 1);
    free_handle(daemon, handle);
}

void ops_close_handles(struct daemon *daemon)
{
    for (struct handle *handle = daemon->handles, *next; handle; handle = next) {
        next = handle->next;
        close_handle(daemon, handle);
    }
}

/* Lists the inode numbers of the files that may be mapped for writing: sorted, with repeats. */
static void list_mappable(struct daemon *daemon, struct buf *inos)
{
    pthread_mutex_lock(&daemon->handles_lock);
    for (const struct handle *handle = daemon->handles; handle; handle = handle->next)
        if (handle_maps_for_writing(handle))
            BUF_PUSH(inos, handle->ino);
    pthread_mutex_unlock(&daemon->handles_lock);
    if (inos->length)
        qsort(inos->data, BUF_COUNT(inos, uint64_t), sizeof(uint64_t), compare_u64);
}

/*
 * Returns the highest inode number below `bound` of a file that may be mapped for writing, or 0.
 * This is the slow fallback for when list_mappable() runs out of memory.
 */
static uint64_t mappable_below(struct daemon *daemon, uint64_t bound)
{
    uint64_t found = 0;
    pthread_mutex_lock(&daemon->handles_lock);
    for (const struct handle *handle = daemon->handles; handle; handle = handle->next)
        if (handle_maps_for_writing(handle) && handle->ino < bound)
            found = max_u64(found, handle->ino);
    pthread_mutex_unlock(&daemon->handles_lock);
    return found;
}

/*
 * These invalidations break the rule of cache.h, since cached writes may be under way. A page that
 * was read again afterwards could get the old bytes, and then be written back over such a write. So
 * `stopping` first makes op_read() refuse all READs into the page cache.
 */
void ops_write_back_mappings(struct daemon *daemon)
{
    daemon->stopping = true;
    struct buf list = {0};
    list_mappable(daemon, &list);
    const uint64_t *inos = BUF_ITEMS(&list, uint64_t);
    for (size_t i = 0; !list.failed && i < BUF_COUNT(&list, uint64_t); i++)
        if (!i || inos[i] != inos[i - 1])
            session_invalidate_pages(daemon, inos[i], 0, UINT64_MAX);
    for (uint64_t ino = UINT64_MAX; list.failed && (ino = mappable_below(daemon, ino));)
        session_invalidate_pages(daemon, ino, 0, UINT64_MAX);
    buf_free(&list);
}

static void reply_open(struct handle *handle)
{
    struct daemon *daemon = daemon_of(handle->req);
    struct fuse_file_info info = handle->info; /* the handle may be gone before the call returns */
    if (fuse_reply_open(handle->req, &info))
        close_handle(daemon, handle);
}

static void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    if (control_owns(ino)) {
        control_op_open(req, ino, info);
        return;
    }
    struct daemon *daemon = daemon_of(req);
    struct inode *inode = inode_or_reply(req, ino);
    if (!inode)
        return;
    struct handle *handle;
    int status = new_handle(daemon, &handle);
    if (!status)
        status = open_handle(req, handle, inode, info);
    /* Stores to a mapping cannot be refused one by one, so a sealed volume refuses the open. */
    if (!status && handle_writes(handle) && changes_refused(daemon->fs))
        status = -EROFS;
    if (status) {
        if (handle)
            close_handle(daemon, handle);
        reply_status(req, status);
        return;
    }
    handle->req = req;
    cache_finish_open(daemon->cache, handle, reply_open);
}

static void op_create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
    bool unnamed = wire_request()->unnamed;
    if (control_owns(parent) && !unnamed) {
        control_op_create(req, parent, name, info);
        return;
    }
    struct daemon *daemon = daemon_of(req);
    struct inode *dir = inode_or_reply(req, parent), *inode = NULL;
    if (!dir)
        return;
    struct requester requester;
    const struct caller *caller = requester_init(&requester, req, mode & S_ISGID);
    struct fs_node node = {.mode = S_IFREG | (mode & ALLPERMS), .opens = true};
    info->flags |= O_CREAT;
    struct handle *handle;
    changes_begin_open(daemon->fs);
    int status = new_handle(daemon, &handle);
    if (!status)
        status = fs_make(daemon->fs, dir, unnamed ? NULL : name, caller, node, &inode);
    /* The name has appeared in a backing folder since the lookup, so the kernel should try again.
     */
    if (status == -EEXIST && fs_is_backed(dir) && !(info->flags & O_EXCL))
        status = -ESTALE;
    bool made = !status;
    if (made)
        status = open_handle(req, handle, inode, info);
    changes_end_open(daemon->fs);
    requester_free(&requester);
    if (!made) {
        free_handle(daemon, handle);
        reply_status(req, status);
        return;
    }
    struct fuse_entry_param entry = entry_of(inode);
    *info = handle->info;
    if (status)
        reply_status(req, status);
    if (status || fuse_reply_create(req, &entry, info)) {
        close_handle(daemon, handle);
        fs_forget(daemon->fs, inode, 1);
    }
}

static void op_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    if (control_owns(ino)) {
        control_op_release(req, info);
        return;
    }
    close_handle(daemon_of(req), handle_of(info));
    reply_status(req, 0);
}

static void op_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info)
{
    const struct handle *handle = control_owns(ino) ? NULL : handle_of(info);
    reply_status(req, handle && handle_writes(handle) ? folder_flush(handle->inode) : 0);
}

void ops_add_backed_handles(struct fuse_lowlevel_ops *ops)
{
    ops->flush = op_flush;
}

void ops_add_handles(struct fuse_lowlevel_ops *ops)
{
    ops->open = op_open;
    ops->create = op_create;
    ops->release = op_release;
}
