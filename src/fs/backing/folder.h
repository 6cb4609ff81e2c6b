/* What only a backed volume offers, for the layers above. See backing.h. */
#pragma once

#include "fs/view.h"

/*
 * Puts a new, empty volume in front of the folder, which may be the mount point itself. Its store
 * must have been set up as backed. For `trust_times`, see freshness.c.
 */
int folder_attach(struct fs *fs, const char *path, const char *mountpoint, bool trust_times,
                  struct error *error);

/* The folder's absolute path, or NULL if the volume is not backed. */
const char *folder_path(const struct fs *fs);

int folder_statfs(struct inode *inode, struct statvfs *st);

/* Asks the folder for the inode's attributes. Fails with -ESTALE if its name leads elsewhere now.
 */
int folder_refresh(struct inode *inode);

/*
 * Opens a regular file in the folder, with the flags of open(), and brings its cache up to date.
 * O_CREAT says that fs_make() has just made it, with `opens`. After success, call folder_close()
 * with the same flags.
 */
int folder_open(struct inode *inode, const struct caller *caller, int flags);
void folder_close(struct inode *inode, int flags);

/* Reports what close() would, which on a network filesystem also writes the file back. */
int folder_flush(struct inode *inode);

/* fsync() or fdatasync(), of a file or a directory. */
int folder_sync(struct inode *inode, bool data_only);

/* Whether bytes that were read from the file before may be out of date. */
enum folder_change {
    FOLDER_UNCHANGED,
    FOLDER_DOUBTFUL, /* somebody may have changed it without a trace in its attributes */
    FOLDER_CHANGED,  /* it has changed, and not through the mount */
};

/* Returns that state since the last call. It takes no lock. */
enum folder_change folder_take_change(struct inode *inode);

/* An open directory. Not thread-safe. */
struct folder_listing;
int folder_open_listing(struct inode *dir, const struct caller *caller,
                        struct folder_listing **out);
void folder_close_listing(struct folder_listing *listing);

/* Like fs_list(), but no entry has an inode. */
int folder_list(struct folder_listing *listing, uint64_t cookie,
                bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/* Keeping files on the card; see store_cache_keep(). A file stays kept when it changes. */

/* Fails with -EACCES if another user keeps it, unless the caller is `privileged`. */
int folder_keep(struct inode *inode, uid_t user, bool privileged, bool kept);
bool folder_is_kept(struct inode *inode);

/* Forgets the kept files that have left the folder, and gives a view of the others. */
int folder_view_kept(struct fs *fs, struct view **out);
