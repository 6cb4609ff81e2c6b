/*
 * Frozen views: the files that some paths name, as they were at one moment, as far as a caller may
 * read them. Writers carry on meanwhile.
 */
#pragma once

#include "fs/fs.h"

/* One thing to look at. */
struct view_operand {
    /*
     * From the root, whether or not it starts with a slash. Symlinks and ".." are followed while
     * they stay inside the mount (else -EXDEV), and the control directory is refused (-EPERM).
     */
    const char *path;
    const char *name;    /* what to call it */
    struct inode *inode; /* if set, stands in for `path`; only read permission is checked */
    int error;           /* if set, the entry just carries it */
};

struct view_request {
    const struct caller *caller;
    const struct view_operand *operands;
    size_t operand_count;

    /*
     * Descend into directories, in the order of a listing; else they give -EISDIR. Below an operand
     * only regular files and directories count, and an entry's name is the operand's, a slash
     * unless that is empty or ends in one, and the rest.
     */
    bool recursive;

    /*
     * Take in files of every kind, with `nodes`, each directory before what it holds. A symlink
     * that an operand names is not followed. Below an operand, an entry has only its base name.
     */
    bool tree;

    bool unlimited; /* by VIEW_MAX_BYTES and VIEW_MAX_SECONDS */

    /*
     * Optional: whether to take in a readable operand, by its name, or what was found below one, by
     * its base name. Runs with writers held up. Past `deadline`, a clock_now(), any answer will do.
     */
    bool (*wanted)(const char *name, bool directory, bool operand, uint64_t deadline,
                   void *context);

    /*
     * A writer needs the room that this view holds: it must be released soon. Called at most once,
     * from another thread, never after view_release() has returned; must not wait or call this
     * layer.
     */
    void (*revoke)(void *context);
    void *context;

    /* For a save, in place of `revoke`: writers wait for it as long as this count keeps moving. */
    const _Atomic uint64_t *progress;
    bool exported; /* the save is read through the mount */
};

struct view_entry {
    char *name;
    int error;    /* a negative errno, and then `file` is empty; -EINVAL for a special file */
    bool operand; /* named directly, not found by descending */
    struct store_file file;
    struct inode *inode;
};

/* What a tree knows of an entry besides. With an error, only `parent` is set. */
struct view_node {
    int64_t mtime, atime;
    uint32_t mtime_ns, atime_ns;
    mode_t mode; /* with the type */
    uid_t uid;
    gid_t gid;
    uint32_t parent;     /* an entry's index; not for an operand */
    uint32_t first_link; /* the first entry with this inode, if that has several names; or itself */
    uint32_t xattrs;     /* private */
};

struct view {
    struct view_entry *entries; /* in the order of the operands */
    struct view_node *nodes;    /* of a tree: one for each entry */
    uint64_t node_bytes;        /* the host memory that those and their xattrs take */
    size_t count;
    bool descended; /* some operand was a directory that was entered */

    /* Private. */
    struct fs *fs;
    struct buf xattrs;
    void (*revoke)(void *context);
    void *context;
    const _Atomic uint64_t *progress;
    bool exported, revoked;
    struct view *next;
};

/*
 * Fails with -ENOMEM, with -E2BIG if the list would take over VIEW_MAX_BYTES of host memory, or
 * with -ETIME once it has held up writers for VIEW_MAX_SECONDS.
 */
#define VIEW_MAX_BYTES (512 * MIB)
#define VIEW_MAX_SECONDS 5
int view_take(struct fs *fs, const struct view_request *request, struct view **out);
void view_release(struct view *view);

/* Trees */

/* Adds the operand's name and the base names below it, with slashes between. */
void view_add_path(const struct view *view, size_t index, struct buf *out);

const char *view_target(const struct view_entry *symlink);
dev_t view_device(const struct view_entry *special);

struct view_xattr {
    const char *name;
    const char *value; /* an ACL is in the kernel's form */
    size_t size;
};

/* Steps through those that the caller may list. `xattr` must be all zeros at first. */
bool view_next_xattr(const struct view *view, size_t index, struct view_xattr *xattr);
