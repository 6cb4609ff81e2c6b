/*
 * A *view* is a snapshot of the files that some paths name, as they were at one moment and as far
 * as a caller may read them. Jobs work on views, so writers can carry on while a job runs.
 *
 * On a backed volume it is no snapshot: the folder is walked with no lock held, and the files are
 * read as they are then.
 */
#pragma once

#include <errno.h>

#include "fs/fs.h"

/* One path or file that the view should hold. */
struct view_operand {
    /*
     * Starts at the root, or at caller->folder if that is set, whether or not it begins with a
     * slash. Symlinks and ".." are followed while they stay inside that directory (else -EXDEV),
     * and the control directory is refused (-EPERM).
     */
    const char *path;
    const char *name;    /* the name that its entry gets */
    struct inode *inode; /* if set, stands in for `path`; only read permission is checked */
    int error;           /* if set, the entry only reports this error */
};

struct view_request {
    const struct caller *caller;
    const struct view_operand *operands;
    size_t operand_count;

    /*
     * Descend into directories, in the order of a listing; without this they give -EISDIR. Below an
     * operand only regular files and directories are included. Their names are the operand's name,
     * a slash unless that name is empty or ends in one, and the relative path.
     */
    bool recursive;

    /*
     * Take a view of a *tree*: files of every type, with their attributes in view->nodes, and each
     * directory before its contents. Without `follow`, even a symlink that an operand names is not
     * followed. Below an operand, an entry has only its base name.
     */
    bool tree;

    /*
     * Every symlink stands for the file or directory that it names, under the symlink's own name.
     * One that cannot be followed gives an entry with the error, and a directory that is reached
     * from inside itself gives one with VIEW_LOOP.
     */
    bool follow;

    /*
     * With `follow`: the absolute path at which the caller sees the directory that paths start at.
     * A symlink whose target starts with this path is followed from that directory, and any other
     * absolute target gives -EXDEV. The path need not be true, since it leads to nothing that a
     * relative path could not reach. If it is NULL, every absolute target gives -ENOLINK.
     */
    const char *mount_path;

    bool special_files; /* with `recursive`, those below an operand get entries too */

    bool unlimited; /* VIEW_MAX_BYTES and VIEW_MAX_SECONDS do not apply */

    /* On a backed volume, waits a moment for files that have just changed, so that they can be
     * cached. */
    bool patient;

    /*
     * An optional filter. It gets the name of each readable operand, and the base name of each file
     * found below one, and returns whether to include it. In a tree it gets whole paths instead,
     * with no slash at their end, and is not told which are directories. It runs while all writers
     * are blocked. After `deadline`, a value of clock_now(), the view fails anyway, so any answer
     * will do.
     */
    bool (*wanted)(const char *name, bool directory, bool operand, uint64_t deadline,
                   void *context);

    /*
     * Called when a writer needs the room that this view holds, which must then be released soon.
     * It is called at most once, from another thread, and never after view_release() has returned.
     * It must not block or call into this layer.
     */
    void (*revoke)(void *context);
    void *context;

    /*
     * A save sets this instead of `revoke`. Writers wait for it as long as this count keeps
     * changing.
     */
    const _Atomic uint64_t *progress;
    bool streamed; /* the save is read through the mount */
};

#define VIEW_LOOP (-EDEADLK)

struct view_entry {
    char *name;
    int error;    /* a negative errno, and then `file` is empty; -EINVAL for a special file */
    bool operand; /* named directly, not found by descending */
    struct store_file file;
    struct inode *inode;
};

/*
 * The attributes of an entry in a view of a tree. For an entry with an error, only `parent` is set.
 */
struct view_node {
    int64_t mtime, atime;
    uint32_t mtime_ns, atime_ns;
    mode_t mode; /* with the type */
    uid_t uid;
    gid_t gid;
    uint32_t parent; /* the index of its directory's entry; not valid for an operand */
    /* The index of the first entry with the same inode, which may be its own. */
    uint32_t first_link;
    uint32_t xattrs; /* private */
};

struct view {
    struct view_entry *entries; /* in the order of the operands */
    struct view_node *nodes;    /* of a tree: one for each entry */
    uint64_t node_bytes;        /* the host memory that the nodes and their xattrs take */
    size_t count;
    bool descended;       /* some operand was a directory that was entered */
    size_t loops;         /* the entries whose error is VIEW_LOOP */
    size_t skipped_links; /* the symlinks that `recursive` left out for want of `follow` */

    /* Private. */
    struct fs *fs;
    struct buf xattrs;
    void (*revoke)(void *context);
    void *context;
    const _Atomic uint64_t *progress;
    bool streamed, revoked;
    struct view *next;
};

/*
 * Fails with -ENOMEM, with -E2BIG if the list would take over VIEW_MAX_BYTES of host memory, or
 * with -ETIME once it has held up writers for VIEW_MAX_SECONDS. A backed volume holds up
 * nobody, and has VIEW_MAX_BACKED_SECONDS.
 */
#define VIEW_MAX_BYTES (512 * MIB)
#define VIEW_MAX_SECONDS 5
#define VIEW_MAX_BACKED_SECONDS 300
int view_take(struct fs *fs, const struct view_request *request, struct view **out);
void view_release(struct view *view);

/* Returns a list for store_fetch() with an item for each entry, or NULL. The caller frees it. */
struct store_fetch *view_fetch_list(const struct view *view);

/* Trees */

/*
 * Appends the entry's full path to `out`: its operand's name and the base names below that, with
 * slashes between.
 */
void view_add_path(const struct view *view, size_t index, struct buf *out);

const char *view_target(const struct view_entry *symlink);
dev_t view_device(const struct view_entry *special);

struct view_xattr {
    const char *name;
    const char *value; /* an ACL is in the kernel's form */
    size_t size;
};

/*
 * Steps through the entry's extended attributes that the caller may list, and returns false after
 * the last. `xattr` must be zeroed before the first call.
 */
bool view_next_xattr(const struct view *view, size_t index, struct view_xattr *xattr);
