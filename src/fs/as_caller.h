/*
 * Changes that the daemon makes itself on behalf of a caller, such as naming a job's output. These
 * do not pass through the Linux kernel, so the functions here check the caller's rights, and tell
 * the kernel what to invalidate in its caches.
 */
#pragma once

#include "fs/fs.h"

struct fs_notifier {
    /*
     * Invalidates `name` in the directory `ino` or, if `name` is NULL, the attributes of `ino`. It
     * returns once the kernel has done so.
     */
    void (*changed)(void *context, uint64_t ino, const char *name);
    void *context;
};

/*
 * Replaces the notifier, after waiting for calls of the old one to return. A zeroed struct means
 * none.
 */
void fs_set_notifier(struct fs *fs, struct fs_notifier notifier);

/*
 * Call this after a change to `name` in the directory `inode` or, if `name` is NULL, to the inode's
 * attributes. The kernel may need a FUSE worker for it, and may wait for other requests. So hold no
 * lock and no job workspace, and never call it from a request's handler.
 */
void fs_notify(struct fs *fs, struct inode *inode, const char *name);

/*
 * Resolves a path as described at view_operand.path, and gives a reference to the inode. All
 * writers are blocked meanwhile.
 */
int fs_resolve_as(struct fs *fs, const struct caller *caller, const char *path, struct inode **out);

/*
 * Returns 0 if the caller may create, replace or remove `name` in `dir`. Otherwise returns -EROFS,
 * -EACCES, -EPERM in a sticky directory, and so on. A NULL `name` stands for any new name.
 */
int fs_may_name(struct fs *fs, const struct caller *caller, struct inode *dir, const char *name);

/*
 * Checks as fs_may_name() does, links `inode` under `name`, atomically replacing whatever had that
 * name, and calls fs_notify(). Returns -EISDIR if either file is a directory.
 */
int fs_place_as(struct fs *fs, const struct caller *caller, struct inode *inode, struct inode *dir,
                const char *name);
