/*
 * The filesystem: inodes, names and attributes over a store. It knows nothing of FUSE.
 *
 * The kernel checks permissions before it sends a request, so these functions do not; whoever acts
 * for a caller on its own uses fs_may(). An inode passed in must be kept alive by a reference.
 * On a backed volume (see backing/backing.h) the folder checks each change too, as made by
 * `caller`; where the function would otherwise not need one, that may be NULL for the daemon
 * itself. Functions are safe from many threads and return a count or 0, or a negative errno.
 */
#pragma once

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/caller.h"
#include "store/residency/residency.h"
#include "store/stream.h"

#define FS_ROOT_INO 1
#define FS_NAME_MAX 255
#define FS_DEFAULT_METADATA_BYTES GIB

/*
 * The memory that a volume which is not elastic should hold beyond its size, for writes that cannot
 * be refused.
 */
#define FS_SPARE_BYTES (32 * MIB)

/* In the root, this name belongs to the control directory and cannot be made, removed or moved. */
#define FS_CONTROL_NAME ".vramfs"

struct fs;
struct inode;

enum fs_atime {
    FS_RELATIME,
    FS_STRICTATIME,
    FS_NOATIME,
};

struct fs_config {
    mode_t root_mode;
    uid_t root_uid;
    gid_t root_gid;
    uint64_t max_inodes; /* 0 for no limit but the budget */
    uint64_t metadata_bytes;
    enum fs_atime atime;
    struct store_features features;
    bool read_only; /* this and FS_NOATIME apply only until fs_follow_mount() */
};

/*
 * Returns NULL if memory runs out. The device must be committed, and must outlive the filesystem.
 */
struct fs *fs_create(struct device *device, const struct fs_config *config);
void fs_destroy(struct fs *fs);

struct store *fs_store(const struct fs *fs);

/*
 * From now on, takes the ro and noatime flags from the current mount of the filesystem whose device
 * number is `volume`, so that a remount has effect.
 */
void fs_follow_mount(struct fs *fs, dev_t volume);

/*
 * Check this before a change that the daemon makes on its own. The kernel refuses all other changes
 * to a read-only mount.
 */
bool fs_read_only(struct fs *fs);

struct fs_usage {
    struct store_usage store;
    uint64_t logical_bytes;        /* the sizes of all regular files, up to INT64_MAX */
    uint64_t coarse_logical_bytes; /* see coarse_size() */
    uint64_t lost_bytes;           /* see fs_count_lost() */
    uint64_t inodes, max_inodes;
    uint64_t metadata_bytes, max_metadata_bytes;
};

/* May wait some milliseconds, so that files deleted just before are no longer counted. */
struct fs_usage fs_usage(struct fs *fs);

/* See store_resize(). */
int fs_resize(struct fs *fs, uint64_t bytes, struct error *error);

/* See store_release() and store_reclaim(). Reclaiming also fetches the files that are kept. */
int fs_release(struct fs *fs, struct store_release release, const struct store_progress *progress,
               struct error *error);
int fs_reclaim(struct fs *fs, bool sleep, const struct store_progress *progress,
               struct error *error);

/*
 * Checks that maps, reference counts, the allocator and link counts agree. Adds a line to
 * `problems` for each inconsistency.
 */
int fs_check(struct fs *fs, struct buf *problems);

/* Inodes. Numbers are never reused, and stay below 2^62. */

/* Finds an inode by number, or returns NULL. It takes no reference, so the caller must hold one. */
struct inode *fs_inode(struct fs *fs, uint64_t ino);
uint64_t fs_ino(const struct inode *inode);
bool fs_is_backed(const struct inode *inode);
mode_t fs_type(const struct inode *inode); /* S_IFREG, S_IFDIR and so on */

/* Like fs_inode(), for a caller that holds no reference: it takes one. */
struct inode *fs_acquire(struct fs *fs, uint64_t ino);

/* Releases `count` references. The caller must hold no lock of this layer. */
void fs_forget(struct fs *fs, struct inode *inode, uint64_t count);

void fs_stat(struct inode *inode, struct stat *st);

/* Whether modes and the ACL grant all of R_OK, W_OK and X_OK in `wanted`. */
bool fs_may(struct inode *inode, const struct caller *caller, int wanted);

enum {
    FS_SET_MODE = 1 << 0,
    FS_SET_UID = 1 << 1,
    FS_SET_GID = 1 << 2,
    FS_SET_SIZE = 1 << 3,
    FS_SET_ATIME = 1 << 4, /* either time may be UTIME_NOW */
    FS_SET_MTIME = 1 << 5,
    FS_CLEAR_SETID = 1 << 6, /* clear setuid and setgid as a write by `caller` would */
    FS_CLEAR_CAPABILITY = 1 << 7,
};

/* Sets the chosen `fields` from `*st`, and then fills `*st` with all of the inode's attributes. */
int fs_setattr(struct fs *fs, struct inode *inode, const struct caller *caller, unsigned fields,
               struct stat *st);

/* Whether the mode has setuid or setgid, or there are file capabilities. */
bool fs_privileged(struct inode *inode);

/* A symlink's target, valid as long as the inode. */
int fs_readlink(struct fs *fs, struct inode *inode, const char **target);

/* Names. Each function with an `out` parameter gives the caller one reference to that inode. */

int fs_lookup(struct fs *fs, struct inode *dir, const char *name, struct inode **out);

struct fs_node {
    mode_t mode; /* with the type; the umask or default ACL is applied here */
    dev_t rdev;
    const char *target; /* of a symlink */
    bool opens;         /* folder_open() will follow, with O_CREAT */
};

/* With no `name`, the file starts unlinked, as for O_TMPFILE. */
int fs_make(struct fs *fs, struct inode *dir, const char *name, const struct caller *caller,
            struct fs_node node, struct inode **out);

/* Gives the caller one more reference to `inode`. */
int fs_link(struct fs *fs, struct inode *inode, struct inode *dir, const char *name,
            const struct caller *caller);

int fs_remove(struct fs *fs, struct inode *dir, const char *name, const struct caller *caller,
              bool directory);

/* `flags` are those of renameat2. */
int fs_rename(struct fs *fs, struct inode *from_dir, const char *from_name, struct inode *to_dir,
              const char *to_name, const struct caller *caller, unsigned flags);

struct fs_entry {
    const char *name;
    struct inode *inode; /* NULL for "." and ".." */
    uint64_t ino;
    mode_t type;
    uint64_t cookie; /* pass it to fs_list() to continue after this entry */
};

/*
 * Visits the entries after `cookie` (0 at first) until `visit` returns false. The directory is
 * locked meanwhile, so `visit` may call only fs_stat(), fs_may() and fs_hold(), and only on the
 * entry's inode.
 */
int fs_list(struct fs *fs, struct inode *dir, uint64_t cookie,
            bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/* Takes one more reference. */
void fs_hold(struct inode *inode);

/*
 * Extended attributes and ACLs. With `size` 0, fs_getxattr() and fs_listxattr() return the size
 * needed.
 */

ssize_t fs_getxattr(struct inode *inode, const char *name, void *value, size_t size);
ssize_t fs_listxattr(struct inode *inode, const struct caller *caller, char *names, size_t size);
int fs_setxattr(struct fs *fs, struct inode *inode, const struct caller *caller, const char *name,
                const void *value, size_t size, int flags);
int fs_removexattr(struct fs *fs, struct inode *inode, const struct caller *caller,
                   const char *name);

/* Contents */

/*
 * Call these for every open and close of a regular file. Closing a descriptor that has `written`
 * trims the file's last chunk; see store_trim().
 */
void fs_open(struct fs *fs, struct inode *inode);
void fs_close(struct fs *fs, struct inode *inode, bool written);

/*
 * Trims the file as fs_close() does, but without waiting for the device. The caller must call
 * fs_confirm() afterwards.
 */
void fs_trim_unconfirmed(struct fs *fs, struct inode *inode);

/*
 * Lets a change that is waiting for room be cancelled, with -EINTR. Functions accept NULL for a
 * change that cannot be.
 */
struct fs_cancel_check {
    bool (*interrupted)(void *context);
    void *context;
};

/*
 * Each thread that serves requests calls this once. A save that is read through the mount needs
 * such a thread too. So a change does not wait for that save if `is_needed` says that too few are
 * left, and goes over the volume's size instead.
 */
void fs_become_worker(bool (*is_needed)(void));

/* Queues a read, to be finished with fs_read_wait() and stream_end(); see stream.h. */
void fs_read(struct fs *fs, struct inode *inode, struct stream_read *read, bool touch_atime);

/* Like stream_wait(). If a backed file's read has failed, this asks the folder instead. */
ssize_t fs_read_wait(struct fs *fs, struct inode *inode, struct stream_read *read);

/*
 * Queues a read with store_read_to(), and returns its length, which is cut at the end of the file.
 */
uint64_t fs_read_to(struct fs *fs, struct inode *inode, uint64_t offset, struct store_target target,
                    uint64_t length, bool touch_atime, struct device_wait *wait);

struct fs_write {
    uint64_t offset;
    const void *data;
    size_t length;
    struct staging *holder; /* see device_write() */
    /*
     * A write-back of pages from a shared mapping. They may end past the end of the file, and never
     * grow it.
     */
    bool from_mapping;
    uint64_t source;          /* if `data` is NULL, the bytes' device address; see store_source */
    struct device_wait *wait; /* see store_source */
    bool visible; /* the bytes are in the page cache, where readers may have seen them */
    bool appends; /* the descriptor has O_APPEND */
};

/*
 * Returns the bytes written. Some writes cannot be refused, and take a full volume over its size:
 * write-backs from a mapping, writes to reserved room and, by a smaller amount, writes that are
 * `visible`. See room.c.
 */
ssize_t fs_write(struct fs *fs, struct inode *inode, const struct fs_write *write,
                 const struct fs_cancel_check *cancel_check);

/* Logs and counts bytes from a mapping that fs_write() refused with `status`. */
void fs_count_lost(struct fs *fs, struct inode *inode, uint64_t bytes, int status);

/*
 * For a file that has no name yet: grows it towards `size` with store_preallocate(), or truncates
 * it to `size` if it is longer.
 */
int fs_preallocate(struct fs *fs, struct inode *inode, uint64_t size);

/*
 * Returns where the file's bytes from `offset` on lie, as store_extent() does. The caller must have
 * called store_forbid_moves(), and nothing else may change the file.
 */
struct device_range fs_extent(struct fs *fs, const struct inode *inode, uint64_t offset,
                              uint64_t most);

/*
 * `mode` is that of fallocate(). A call that fails may still have cleared the whole chunks of its
 * range. `cleared`, unless it is NULL, gets the range that was made to read as zeros.
 */
int fs_fallocate(struct fs *fs, struct inode *inode, int mode, uint64_t offset, uint64_t length,
                 const struct fs_cancel_check *cancel_check, struct byte_range *cleared);

ssize_t fs_copy(struct fs *fs, struct inode *to, uint64_t to_offset, struct inode *from,
                uint64_t from_offset, uint64_t length, const struct fs_cancel_check *cancel_check);

int64_t fs_seek(struct inode *inode, uint64_t offset, bool data);

/* A number that changes whenever a regular file's contents or size do. */
uint64_t fs_version(struct inode *inode);

/*
 * Waits until the contents are on the device and settled (see store.h). Returns -EIO if any part
 * did not arrive.
 */
int fs_sync(struct fs *fs, struct inode *inode);

/* Like fs_sync(), but does not wait for the contents to be settled. */
int fs_confirm(struct fs *fs, struct inode *inode);

/*
 * One word in each regular file that is free for the layer above to use, like i_private in Linux.
 * It starts as 0. This layer neither reads nor locks it.
 */
uint64_t *fs_inode_private(struct inode *inode);
