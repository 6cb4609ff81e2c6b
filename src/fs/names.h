/* What names.c shares with rename.c. All of it is under fs->volume and the directory's lock. */
#pragma once

#include "fs/internal.h"

/* Whether `dir` is a directory in which that name may be made or removed. */
int names_check(const struct fs *fs, const struct inode *dir, const char *name);

/* A new inode for `dir`, with one reference and no name yet. */
int names_new_inode(struct fs *fs, const struct inode *dir, const struct caller *caller,
                    struct fs_node node, struct inode **out);

/* Counts a new name in `dir`. The inode is locked or not yet visible. */
void names_count_link(struct fs *fs, struct inode *dir, struct inode *inode);

/*
 * Takes a name in `dir` off the count, unless the inode is a directory with entries. This locks the
 * inode. With `*last` set, the caller owes an inode_put() once it holds no inode lock.
 */
int names_count_unlink(struct fs *fs, struct inode *dir, struct inode *inode, bool *last);
