/*
 * What the files of this layer share.
 *
 * Lock order, outermost first:
 *   1. fs->volume    shared by every change; exclusive for taking a view, for the check and for
 *                    going over the size
 *   2. fs->renaming
 *   3. directories   an ancestor before its descendant; two unrelated ones only under 2
 *   4. other inodes  two only in fs_copy(), the lower number first
 *   5. a shard's lock, fs->views_lock, or the locks of the store and the device
 */
#pragma once

#include <pthread.h>

#include "base/byte_counter.h"
#include "fs/as_caller.h"
#include "fs/dir.h"
#include "fs/mount_watch.h"
#include "fs/view.h"

#define INODE_SHARDS 64

#define XATTR_ACCESS_ACL "system.posix_acl_access"
#define XATTR_DEFAULT_ACL "system.posix_acl_default"
#define XATTR_CAPABILITY "security.capability"

struct xattr {
    struct xattr *next;
    uint32_t size;
    uint32_t name_size; /* with its NUL */
    char bytes[];       /* the name, then the value */
};

/* A file with no name keeps its memory until the kernel forgets it; see room.c. */
enum orphan_state {
    ORPHAN_NOT,
    ORPHAN_OPEN,
    ORPHAN_CLOSED,
    ORPHAN_STATES,
};

struct inode {
    struct table_link link; /* its shard's lock */
    uint64_t ino;
    _Atomic uint64_t references; /* of callers, and one for having any name */
    uint16_t type;               /* S_IFMT bits; never changes */

    /* From here on, `lock`; holding fs->volume exclusively also allows reading. */
    uint16_t permissions;
    uint32_t nlink;
    uid_t uid;
    gid_t gid;
    pthread_rwlock_t lock;
    struct timespec atime, mtime, ctime;
    struct xattr *xattrs;
    union {
        struct {
            struct store_file file;
            uint64_t private; /* see fs_inode_private() */
            uint32_t opens;
            uint8_t orphan;    /* an enum orphan_state */
            bool mtime_chosen; /* set to a given time since the last write */
        };
        struct dir dir;
        char *target;
        dev_t rdev;
    };
};

struct fs {
    struct store *store;
    struct fs_config config;
    struct mount_watch mount;
    struct budget budget;
    struct inode *root;

    pthread_rwlock_t volume;
    pthread_mutex_t renaming; /* also guards every dir.parent */

    struct shard {
        pthread_mutex_t lock;
        struct table inodes;
    } shards[INODE_SHARDS];
    _Atomic uint64_t last_ino;
    _Atomic uint64_t inode_count;
    struct byte_counter logical_bytes; /* wraps, since sparse files can be of any size */
    _Atomic uint64_t logical_high;     /* the sum of the sizes' upper 32 bits, which shows that */
    _Atomic uint64_t next_inodes_warning, next_xattrs_warning, next_loss_warning;
    _Atomic uint64_t lost_bytes;
    _Atomic uint64_t loaded_excess;   /* how far over its size the image left the volume */
    _Atomic uint64_t accepted_excess; /* and the last write with CLAIM_ACCEPTED */
    _Atomic unsigned export_waiters;
    _Atomic uint64_t held_orphans; /* closed ones that outlasted the last long wait */

    _Atomic uint64_t orphans[ORPHAN_STATES];
    _Atomic uint64_t last_orphan_closed;

    _Atomic uint64_t opens;        /* of all regular files */
    _Atomic uint64_t sealed_until; /* a clock_now(); see changes.h for this and the next two */
    atomic_bool changed;
    _Atomic int change_fd;

    pthread_mutex_t views_lock;
    struct view *views;

    pthread_rwlock_t observing; /* taken with no other lock */
    struct fs_notifier observer;
};

/* inode.c */

struct timespec inode_now(void);

/* An inode with one reference, no name and no owner; NULL if a limit is reached. */
struct inode *inode_create(struct fs *fs, mode_t type);

/* As fs_forget(), for a caller that holds fs->volume and no inode lock. */
void inode_put(struct fs *fs, struct inode *inode);

/* Take and release fs->volume and the inode's lock, for a change to that inode alone. */
void inode_begin_change(struct fs *fs, struct inode *inode);
void inode_end_change(struct fs *fs, struct inode *inode);

/* After a regular file's size has changed. */
void inode_count_size(struct fs *fs, uint64_t before, uint64_t after);

/* Sets mtime and ctime. */
void inode_modified(struct inode *inode);

/* Whether reading should move atime; under the lock. If so, call inode_accessed() with none held.
 */
bool inode_atime_due(struct fs *fs, const struct inode *inode);
void inode_accessed(struct fs *fs, struct inode *inode);

/* With fs->volume held exclusively, or no other thread left. */
void inode_each(struct fs *fs, void (*visit)(struct table_link *, void *), void *context);

/* changes.c */

/* Every change starts with this, under fs->volume, and is given up if it fails. */
int changes_admit(struct fs *fs);

/* xattr.c; all under the inode's lock */

struct xattr *xattr_find(const struct inode *inode, const char *name);

static inline char *xattr_value(struct xattr *xattr)
{
    return xattr->bytes + xattr->name_size;
}

bool xattr_listed(const struct xattr *xattr, const struct caller *caller);
int xattr_store(struct fs *fs, struct inode *inode, const char *name, const void *value,
                size_t size);
bool xattr_remove(struct fs *fs, struct inode *inode, const char *name);
void xattr_remove_all(struct fs *fs, struct inode *inode);

/* access.c; all under the inode's lock */

bool access_allowed(const struct inode *inode, const struct caller *caller, int wanted);

/* Whether the caller may leave the inode setgid. */
bool access_keeps_setgid(const struct inode *inode, const struct caller *caller);

/* For store_file.other_writers: a hash of who may write beside the owner, or 0 if nobody may. */
uint32_t access_other_writers(const struct inode *inode);

/* Gives a new inode its owner, permissions and ACLs. */
int access_inherit(struct fs *fs, struct inode *inode, const struct inode *dir,
                   const struct caller *caller, mode_t mode);

/* These keep the mode and the ACL in step. */
void access_set_mode(struct inode *inode, mode_t mode);
int access_set_acl(struct fs *fs, struct inode *inode, const struct caller *caller,
                   const char *name, const void *value, size_t size);

/* path.c */

/* See view_operand. Takes no reference. */
int path_resolve(struct fs *fs, const struct caller *caller, const char *path, struct inode **out);

/* The same, but a symlink at the very end is not followed. */
int path_resolve_link(struct fs *fs, const struct caller *caller, const char *path,
                      struct inode **out);

/* view_tree.c */

/* What a walk collects for a tree. All zeros is empty. */
struct outline {
    struct buf nodes, xattrs;
    struct buf linked;    /* entries whose inodes have several names */
    void *linked_xattrs;  /* for tsearch(): where those of such inodes are */
    uint32_t last_xattrs; /* of the last node that had any */
};

/* `inode` is NULL for an entry with an error. Fails with -ENOMEM or -E2BIG. */
int outline_add(struct outline *outline, struct inode *inode, uint32_t parent,
                const struct caller *caller);

/* Finds the hard links, and hands all to the view. Needs no lock. */
void outline_finish(struct outline *outline, struct view *view);

/* file.c */

/* Under the lock. */
int file_truncate(struct fs *fs, struct inode *inode, uint64_t size);

/* room.c */

/* Under the lock, after a regular file's `nlink` or `opens` changed. */
void room_track(struct fs *fs, struct inode *inode);

/* Once a file that was in that state has been freed. */
void room_untrack(struct fs *fs, enum orphan_state state);

/* Lets the memory of files that were just deleted come back. Call these two with no lock. */
void room_await_deletions(struct fs *fs);

/* Why a change may take the volume over its size. */
enum room_claim {
    CLAIM_NONE,
    CLAIM_SHOWN,
    CLAIM_ACCEPTED, /* its writer has been told that it would succeed */
};

/* What one request has tried; all zeros at first. */
struct room_search {
    enum room_claim claim; /* for the caller to set before each wait */
    uint64_t excess;       /* how far over the size the next try may go */

    bool awaited_deletions, awaits_export;
    uint64_t started;
    uint64_t save_progress, save_progressed; /* its count, and when that last moved */
    uint64_t wins_seen;
    unsigned reductions;
};

/* Around such a try. They take and release fs->volume: exclusively, if it may go over the size. */
void room_begin_try(struct fs *fs, const struct room_search *search);
void room_end_try(struct fs *fs, const struct room_search *search);

/* After -ENOSPC for `inode` (or NULL): 0 to try again, or the error to give. */
int room_await(struct fs *fs, struct inode *inode, const struct fs_cancel_check *cancel_check,
               struct room_search *search);
void room_end_search(struct fs *fs, const struct room_search *search);
