/*
 * What names.c shares with rename.c and as_caller.c. For every change, the caller holds fs->volume
 * and the directory's lock.
 */
#pragma once

#include "fs/internal.h"

/*
 * Returns 0 if `dir` is a directory in which that name may be made or removed, or a negative errno.
 */
int names_check(const struct fs *fs, const struct inode *dir, const char *name);

/* Creates an inode that inherits from `dir`, with one reference and no name yet. */
int names_new_inode(struct fs *fs, const struct inode *dir, const struct caller *caller,
                    struct fs_node node, struct inode **out);

/*
 * Updates link counts and times for a new name of `inode` in `dir`. The inode must be locked, or
 * not yet visible.
 */
void names_count_link(struct fs *fs, struct inode *dir, struct inode *inode);

/*
 * Updates link counts and times for the removal of a name of `inode` from `dir`, or returns
 * -ENOTEMPTY for a directory with entries. This takes the inode's lock. If it sets `*last`, the
 * caller must call inode_put() once it holds no inode lock.
 */
int names_count_unlink(struct fs *fs, struct inode *dir, struct inode *inode, bool *last);
