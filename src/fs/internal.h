/*
 * What the files of the filesystem layer share.
 *
 * Lock order, outermost first, after fs->gpu_mappings_lock:
 *   1. fs->volume    shared by every change; exclusive for taking a view, for the check and for
 *                    going over the size
 *   2. fs->renaming
 *   3. directories   an ancestor before its descendant; two unrelated ones only under fs->renaming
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

/*
 * An *orphan* is a regular file with no name. It keeps its memory until the kernel forgets the
 * inode; see room.c.
 */
enum orphan_state {
    ORPHAN_NOT,
    ORPHAN_OPEN,
    ORPHAN_CLOSED,
    ORPHAN_STATES,
};

struct inode {
    struct table_link link; /* under its shard's lock */
    uint64_t ino;
    _Atomic uint64_t references; /* one for each that callers hold, and one if it has any name */
    uint16_t type;               /* S_IFMT bits; never changes */
    bool backed;                 /* it is part of a node; see backing/internal.h */

    /*
     * The remaining fields are under `lock`. Holding fs->volume exclusively also allows reading
     * them.
     */
    uint8_t orphan;    /* an enum orphan_state */
    bool mtime_chosen; /* mtime was set explicitly since the last write */
    uint16_t permissions;
    uint32_t nlink;
    uint32_t opens;
    uid_t uid;
    gid_t gid;
    pthread_rwlock_t lock;
    struct timespec atime, mtime, ctime;
    struct xattr *xattrs;
    union {
        struct {
            struct store_file file;
            uint64_t private; /* see fs_inode_private() */
        };
        struct dir dir;
        _Atomic(char *) target; /* on a backed volume, NULL until backing_read_link() */
        dev_t rdev;
    };
};

struct fs {
    struct store *store;
    struct fs_config config;
    struct mount_watch mount;
    struct budget budget;
    struct inode *root;
    struct backing *backing; /* NULL unless the volume stands in front of a folder */

    pthread_rwlock_t volume;
    pthread_mutex_t renaming; /* also guards every dir.parent */

    struct shard {
        pthread_mutex_t lock;
        struct table inodes;
    } shards[INODE_SHARDS];
    _Atomic uint64_t last_ino;
    _Atomic uint64_t inode_count;
    struct byte_counter logical_bytes; /* may wrap, since sparse files can be of any size */
    _Atomic uint64_t logical_high;     /* the sum of the sizes' upper 32 bits, to detect wrapping */
    _Atomic uint64_t next_inodes_warning, next_xattrs_warning, next_loss_warning;
    _Atomic uint64_t lost_bytes;
    _Atomic uint64_t loaded_excess;   /* how far over its size loading the image left the volume */
    _Atomic uint64_t promised_excess; /* how far over the last OVER_LIMIT_PROMISED write left it */
    _Atomic uint64_t held_orphans; /* closed orphans that outlasted the last long wait for them */

    _Atomic uint64_t orphans[ORPHAN_STATES]; /* how many there are in each state */
    _Atomic uint64_t last_orphan_closed;     /* a value of clock_now() */

    _Atomic uint64_t opens; /* of all regular files */
    /* A value of clock_now(). See changes.h for this, `changed` and `change_fd`. */
    _Atomic uint64_t sealed_until;
    atomic_bool changed;
    _Atomic int change_fd;

    pthread_mutex_t views_lock;
    struct view *views;

    pthread_mutex_t gpu_mappings_lock;
    struct gpu_mapping *gpu_mappings; /* oldest first */

    pthread_rwlock_t notifier_lock; /* taken with no other lock */
    struct fs_notifier notifier;
};

/* inode.c */

struct timespec inode_now(void);

/* Returns a new inode with one reference, no name and no owner, or NULL if a limit is reached. */
struct inode *inode_create(struct fs *fs, mode_t type);

/* Numbers a zeroed inode, gives it one reference, and puts it in the table. */
int inode_enter(struct fs *fs, struct inode *inode, mode_t type);

/* As fs_forget(), for a caller that holds fs->volume and no inode lock. */
void inode_put(struct fs *fs, struct inode *inode);

/* Take and release fs->volume and the inode's lock, for a change to that inode alone. */
void inode_begin_change(struct fs *fs, struct inode *inode);
void inode_end_change(struct fs *fs, struct inode *inode);

/* Updates the volume's totals after a regular file's size has changed. */
void inode_count_size(struct fs *fs, uint64_t before, uint64_t after);

/* Sets mtime and ctime. */
void inode_modified(struct inode *inode);

/*
 * Whether a read should update atime. The caller holds the inode's lock. If so, it calls
 * inode_accessed() after releasing all locks.
 */
bool inode_atime_due(struct fs *fs, const struct inode *inode);
void inode_accessed(struct fs *fs, struct inode *inode);

/* Visits every inode. The caller holds fs->volume exclusively, or is the only thread left. */
void inode_each(struct fs *fs, void (*visit)(struct table_link *, void *), void *context);

/* changes.c */

/*
 * Every change starts with this call, under fs->volume. It returns -EROFS if the volume is sealed,
 * and otherwise marks the volume as changed.
 */
int changes_admit(struct fs *fs);

/* xattr.c. The caller holds the inode's lock. */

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

/* access.c. The caller holds the inode's lock. */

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

/*
 * Follows paths as described at view_operand.path. The inodes that it gives have no reference of
 * their own. They last until path_end() on a backed volume, and otherwise for as long as the caller
 * holds fs->volume exclusively, as it must.
 */
struct resolver {
    struct fs *fs;
    const struct caller *caller;
    const char *mount_path; /* see view_request.mount_path */
    int absolute_error;     /* what a symlink with an absolute target gives without `mount_path` */
    unsigned links;         /* the symlinks followed so far; as in Linux, the 41st gives -ELOOP */
    struct buf held;        /* of struct inode *: private */
};

/* Bracket the use of a resolver. They take and release fs->volume where that is needed. */
void path_begin(struct resolver *resolver);
void path_end(struct resolver *resolver);

/* Lets go of the inodes that were given since `held.length` had that value. */
void path_release(struct resolver *resolver, size_t length);

/* Looks a name up in a directory, with no check of rights. */
int path_find(struct resolver *resolver, struct inode *dir, const char *name, struct inode **out);

/* Returns 0 if the resolver's caller has those rights, -EACCES if not, or the check's failure. */
int path_check(const struct resolver *resolver, struct inode *inode, int wanted);

/* A symlink at the very end is followed only with `follow_last`. */
int path_resolve_with(struct resolver *resolver, const char *path, bool follow_last,
                      struct inode **out);

/*
 * Replaces `*at`, a symlink in `dir`, with the file that it names. The caller has checked the
 * search permission of `dir`. After a failure `*at` is not valid.
 */
int path_follow(struct resolver *resolver, struct inode *dir, struct inode **at);

/* view_tree.c */

/*
 * Collects the attributes of a view of a tree while the tree is walked. A zeroed struct is empty.
 */
struct tree_builder {
    bool follows; /* symlinks are followed, so any regular file may come under several names */
    struct buf nodes, xattrs;
    struct buf linked;    /* entries whose inodes have several names */
    void *linked_xattrs;  /* a tsearch() tree: where the xattrs of those inodes are */
    uint32_t last_xattrs; /* where the xattrs of the last node that had any are */
};

/*
 * Adds the node of the view's next entry. `inode` is NULL for an entry with an error. Fails with
 * -ENOMEM or -E2BIG.
 */
int tree_builder_add(struct tree_builder *builder, struct inode *inode, uint32_t parent,
                     const struct caller *caller);

/* Finds the hard links, and moves the nodes and xattrs into the view. Needs no lock. */
void tree_builder_finish(struct tree_builder *builder, struct view *view);

/* file.c */

/* The caller holds the inode's lock. */
int file_truncate(struct fs *fs, struct inode *inode, uint64_t size);

/* room.c */

/*
 * Updates the counts of orphans. Call it, under the inode's lock, after a regular file's `nlink` or
 * `opens` has changed.
 */
void room_track(struct fs *fs, struct inode *inode);

/* Updates the counts of orphans after a file that was in `state` has been freed. */
void room_untrack(struct fs *fs, enum orphan_state state);

/*
 * Waits briefly for the memory of files that were just deleted to be freed. The caller holds no
 * lock.
 */
void room_await_deletions(struct fs *fs);

/* The same for up to two seconds, which a large file can take. Use it before giving ENOSPC. */
void room_await_slow_deletions(struct fs *fs);

/* Why a change may take the volume over its size. */
enum over_limit_reason {
    OVER_LIMIT_NEVER,
    OVER_LIMIT_VISIBLE,  /* readers may have seen its bytes in the page cache */
    OVER_LIMIT_PROMISED, /* it writes back a mapping or fills reserved room, so it must not fail */
};

/* The state of one request's search for room. It starts zeroed. */
struct room_search {
    enum over_limit_reason reason; /* the caller sets this before each room_await() */
    uint64_t excess;               /* how far over the size the next try may go */
    bool optional; /* the caller can do without the room, so no job is cancelled for it */

    bool awaited_deletions;
    uint64_t started;
    /* The progress count of the saves that it waits for, and when that count last changed. */
    uint64_t save_progress, save_progressed;
    uint64_t reclaims_seen;
    unsigned reductions;
};

/*
 * Bracket each attempt at a change. They take and release fs->volume, exclusively if the attempt
 * may go over the size.
 */
void room_begin_try(struct fs *fs, const struct room_search *search);
void room_end_try(struct fs *fs, const struct room_search *search);

/*
 * Call this, with no lock held, after a change to `inode` (which may be NULL) gave -ENOSPC. It
 * reclaims room or waits for some. Returns 0 if the change should be tried again, and otherwise the
 * error to give.
 */
int room_await(struct fs *fs, struct inode *inode, const struct fs_cancel_check *cancel_check,
               struct room_search *search);
