/*
 * /.vramfs/chunks repeats the volume's tree of directories and regular files, and each file there
 * holds the layout of the real one. A node holds no reference to the real inode: the kernel may
 * remember a node for ever, and a deleted file would keep its memory meanwhile.
 */
#include <errno.h>
#include <unistd.h>

#include "control/internal.h"
#include "text/words.h"
#include "tools/volume/options.h"

/* Returns the inode that the node describes, with a reference, or NULL if that file is gone. */
static struct inode *acquire_inode(struct control *control, uint64_t ino)
{
    return fs_acquire(control->fs, ino & ~NODE_CHUNKS);
}

static mode_t node_type(struct inode *inode)
{
    struct stat st;
    fs_stat(inode, &st);
    return S_ISDIR(st.st_mode) || S_ISREG(st.st_mode) ? st.st_mode & S_IFMT : 0;
}

mode_t chunkdir_type(struct control *control, uint64_t ino)
{
    struct inode *inode = acquire_inode(control, ino);
    if (!inode)
        return 0;
    mode_t type = node_type(inode);
    fs_forget(control->fs, inode, 1);
    return type;
}

/* Sets `*out` to the node's inode, with a reference, if the caller has the access `wanted`. */
static int acquire_if_allowed(struct control *control, uint64_t ino, const struct caller *caller,
                              int wanted, struct inode **out)
{
    *out = acquire_inode(control, ino);
    if (!*out)
        return -ENOENT;
    if (fs_may(*out, caller, wanted))
        return 0;
    fs_forget(control->fs, *out, 1);
    return -EACCES;
}

int chunkdir_lookup(struct control *control, uint64_t dir, const char *name,
                    const struct caller *caller, uint64_t *ino)
{
    struct inode *parent, *inode;
    int status = acquire_if_allowed(control, dir, caller, X_OK, &parent);
    if (status)
        return status;
    status = fs_lookup(control->fs, parent, name, &inode);
    fs_forget(control->fs, parent, 1);
    if (status)
        return status;
    *ino = NODE_CHUNKS | fs_ino(inode);
    status = node_type(inode) ? 0 : -ENOENT;
    fs_forget(control->fs, inode, 1);
    return status;
}

struct listing {
    bool (*visit)(const struct fs_entry *entry, void *context);
    void *context;
};

static bool visit_entry(const struct fs_entry *entry, void *context)
{
    const struct listing *listing = context;
    if (!S_ISDIR(entry->type) && !S_ISREG(entry->type))
        return true;
    struct fs_entry node = *entry;
    node.inode = NULL;
    node.ino |= NODE_CHUNKS;
    return listing->visit(&node, listing->context);
}

int chunkdir_list(struct control *control, uint64_t dir, uint64_t cookie,
                  const struct caller *caller,
                  bool (*visit)(const struct fs_entry *entry, void *context), void *context)
{
    struct inode *inode;
    struct listing listing = {visit, context};
    int status = acquire_if_allowed(control, dir, caller, R_OK, &inode);
    if (status)
        return status;
    status = fs_list(control->fs, inode, cookie, visit_entry, &listing);
    fs_forget(control->fs, inode, 1);
    return status;
}

static int open_layout(struct control *control, struct control_handle *handle)
{
    struct buf words = {0};
    struct job_order order = {
        .operation = &operation_chunks,
        .words = &words,
        .caller = &handle->exchange.caller,
    };
    int status = acquire_if_allowed(control, handle->ino, order.caller, R_OK, &order.inode);
    if (status)
        return status;
    words_add(&words, ""); /* a node does not know the name by which it was found */
    status = job_start(control->jobs, &order, &handle->exchange.answer);
    buf_free(&words);
    fs_forget(control->fs, order.inode, 1);
    return status;
}

const struct file_type layout_file = {.open = open_layout, .read = handle_read_answer};
