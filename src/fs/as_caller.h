/*
 * Changes that the daemon makes itself, for a caller. The kernel has checked nothing here and sees
 * nothing of it, so these check rights, and tell it what to drop from its caches.
 */
#pragma once

#include "fs/fs.h"

struct fs_notifier {
    /* With no `name`, the inode's attributes. Returns once the kernel has dropped them. */
    void (*changed)(void *context, uint64_t ino, const char *name);
    void *context;
};

/* Waits for calls of the one before. All zeros is none. */
void fs_set_notifier(struct fs *fs, struct fs_notifier notifier);

/*
 * After a change to that name in `inode`, or with NULL to its attributes. It may need a worker and
 * waits for other requests: call it with no lock, no workspace, and never from a request's handler.
 */
void fs_notify(struct fs *fs, struct inode *inode, const char *name);

/* Follows a path as a view does, and gives a reference. It holds up all writers meanwhile. */
int fs_resolve_as(struct fs *fs, const struct caller *caller, const char *path, struct inode **out);

/*
 * Whether the caller may make, replace or remove that name: -EROFS, -EACCES, -EPERM in a sticky
 * directory, and so on. With NULL, any new name.
 */
int fs_may_name(struct fs *fs, const struct caller *caller, struct inode *dir, const char *name);

/*
 * Checks that, gives `inode` the name in place of whatever had it, in one step, and announces it.
 * Neither may be a directory (-EISDIR).
 */
int fs_place_as(struct fs *fs, const struct caller *caller, struct inode *inode, struct inode *dir,
                const char *name);
