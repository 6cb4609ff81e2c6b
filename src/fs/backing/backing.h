/*
 * A *backed* volume stands in front of a folder, which holds the files. The functions of fs.h pass
 * its inodes on to those here, which have the same contracts. Every change is made in the folder,
 * with the caller's own credentials, and only the contents of files are cached.
 */
#pragma once

#include "fs/internal.h"

/* nodes.c */

/* Call these two before and after freeing all inodes. Both accept a volume that is not backed. */
void backing_stop(struct fs *fs);
void backing_destroy(struct fs *fs);

/* Frees an inode that has left the table. */
void backing_free(struct fs *fs, struct inode *inode);

/* Frees a few inodes that nobody uses, if there are many. */
void backing_prune(struct fs *fs);

/* Gives a reference to the directory in which the inode was last seen, or NULL for the root. */
struct inode *backing_parent(struct inode *inode);

/* Fills in a symlink's `target`. */
int backing_read_link(struct inode *inode);

void backing_set_volume(struct fs *fs, dev_t volume);

/* names.c */

int backing_lookup(struct inode *dir, const char *name, struct inode **out);
int backing_make(struct inode *dir, const char *name, const struct caller *caller,
                 struct fs_node node, struct inode **out);
int backing_link(struct inode *inode, struct inode *dir, const char *name,
                 const struct caller *caller);
int backing_remove(struct inode *dir, const char *name, const struct caller *caller,
                   bool directory);
int backing_rename(struct inode *from_dir, const char *from_name, struct inode *to_dir,
                   const char *to_name, const struct caller *caller, unsigned flags);

/* See fs_place_as(). */
int backing_place(struct inode *inode, struct inode *dir, const char *name,
                  const struct caller *caller);

/* listing.c */

int backing_list(struct inode *dir, const struct caller *caller, uint64_t cookie,
                 bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/* attr.c */

void backing_stat(struct inode *inode, struct stat *st);
int backing_check(struct inode *inode, const struct caller *caller, int wanted);
int backing_setattr(struct inode *inode, const struct caller *caller, unsigned fields,
                    struct stat *st);
ssize_t backing_getxattr(struct inode *inode, const char *name, void *value, size_t size);
ssize_t backing_listxattr(struct inode *inode, const struct caller *caller, char *names,
                          size_t size);
int backing_setxattr(struct inode *inode, const struct caller *caller, const char *name,
                     const void *value, size_t size, int flags);
int backing_removexattr(struct inode *inode, const struct caller *caller, const char *name);

/*
 * Fills in `copy` as a plain inode with the file's attributes and extended attributes. Call
 * xattr_remove_all() on it afterwards, also after a failure.
 */
int backing_describe(struct inode *inode, struct inode *copy);

/* open.c */

/*
 * Checks that the caller may read a regular file, brings its cache up to date as an open does, and
 * gives a frozen copy. A file that has only just changed is waited for until `patient_until`.
 */
int backing_freeze(struct inode *inode, const struct caller *caller, uint64_t patient_until,
                   struct store_file *out);

/* file.c */

/* Reads straight from the folder. */
ssize_t backing_read(struct inode *inode, void *data, size_t length, uint64_t offset);
ssize_t backing_write(struct inode *inode, const struct fs_write *write);
int backing_fallocate(struct inode *inode, int mode, struct byte_range range);
ssize_t backing_copy(struct inode *to, uint64_t to_offset, struct inode *from, uint64_t from_offset,
                     uint64_t length);
int64_t backing_seek(struct inode *inode, uint64_t offset, bool data);
