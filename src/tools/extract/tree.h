/*
 * A tree makes an archive's members under a directory, by the same rules on the volume
 * (tools/extract/target.h) and on any other filesystem (cmd/extract/host.c):
 *
 * - Leading slashes are dropped. A name with "..", or that leads through a symlink, is refused.
 * - Owners and xattrs that the caller may not set are left out, and setuid and setgid with them.
 * - Everything but a directory is made with no name. Once complete, it replaces what had its name.
 * - Directories get their attributes last.
 *
 * A refused member is skipped, and reported by tree_finish(). Any other failure is explained in
 * `error`, and should end the extraction.
 */
#pragma once

#include "base/log.h"
#include "tools/extract/selection.h"

/*
 * The operations of a filesystem, with one caller's rights. A node is a handle to a file of any
 * type, valid until release(). No operation follows a symlink. Results are 0 or a negative errno.
 */
struct tree_target {
    int (*lookup)(void *context, void *dir, const char *name, void **node);
    /* Makes a directory as `name`, or anything else with no name. The umask applies to `mode`. */
    int (*make)(void *context, void *dir, const char *name, mode_t mode,
                const struct member *member, void **node);
    /* Gives a node that name, replacing any other file. -EISDIR if a directory has the name. */
    int (*place)(void *context, void *node, void *dir, const char *name);
    int (*remove)(void *context, void *dir, const char *name, bool directory);
    int (*stat)(void *context, void *node, struct stat *st);
    /* -1 leaves that ID unchanged. */
    int (*set_owner)(void *context, void *node, uid_t uid, gid_t gid);
    int (*set_mode)(void *context, void *node, mode_t mode);
    int (*set_xattr)(void *context, void *node, struct member_xattr xattr);
    int (*set_times)(void *context, void *node, const struct timespec times[2]);
    void (*release)(void *context, void *node);
};

/* An open directory on the path to the last member, kept to shorten the next lookup. */
struct tree_step {
    void *node;
    size_t depth, path_length;
    bool is_new; /* it was made on this walk */
};

/* Set the fields before `members`, and the rest to zeros. */
struct tree {
    const struct tree_target *target;
    void *context;
    void *root; /* the directory to extract under; the tree does not release it */
    bool exact; /* whatever would be refused or left out is a failure */
    struct error *error;

    bool keeps_root; /* the root existed before, so a member "./" does not change it */

    /*
     * Optional: asked whether the directories whose attributes are deferred, and the selection's
     * records, may take `bytes` of memory in all. It refuses by setting `error` and returning
     * non-zero.
     */
    int (*charge)(void *charge_context, uint64_t bytes, struct error *error);
    void *charge_context;

    /* All three are set by tree_select(), if at all. */
    struct selection *selection;
    uint64_t strip;
    enum keep_old keep;

    /*
     * Optional: gets the path of all that is made in a directory that is not new, and so may be
     * watched. It is a list as in text/words.h.
     */
    struct buf *made;

    uint64_t members, bytes; /* made so far */
    bool lost_acl;           /* some member was made without an ACL that the archive gives it */

    /* Private. */
    uint64_t refused;
    int refusal;
    struct error reason; /* why the first refused member was refused */
    struct buf path, parent_path, directories;
    void *parent;
    /* The last holds `parent`; there are none if `parent` is the root. */
    struct tree_step steps[64];
    size_t step_count;
    uint64_t deferred_bytes;
};

/*
 * Has the tree strip names and keep old files as the selection's rules say. The caller still passes
 * only members that selection_choose() has chosen.
 */
void tree_select(struct tree *tree, struct selection *selection);

/* Asks `charge` again, since the selection's records have grown. */
int tree_charge(struct tree *tree);

/* Makes a member that has no body. */
int tree_add(struct tree *tree, const struct member *member);

/*
 * For a member with a body: sets `*file` to a nameless node of `member->size` zeros to write the
 * runs to, or to NULL if the member is refused or an old file is kept. Several may be open at once,
 * but a hard link finds only files that are committed.
 */
int tree_create(struct tree *tree, const struct member *member, void **file);

/* Both release the file. tree_commit() first gives it its attributes and its name. */
int tree_commit(struct tree *tree, const struct member *member, void *file);
void tree_discard(struct tree *tree, void *file);

/* Explains a failure to write the member's body, and returns `status`. */
int tree_fail(struct tree *tree, const struct member *member, int status);

/* Treats `status` as an error in making the member, as tree_add() would: usually as a refusal. */
int tree_refuse(struct tree *tree, const struct member *member, int status);

/* Forgets the counts and the refusals, before the same archive is read once more. */
void tree_start_over(struct tree *tree);

/*
 * Must always be called: sets the directories' attributes and frees the tree. `status` is the
 * result of the extraction so far. Returns that or, if it is 0, this call's own failure, the
 * first refusal, or the failure of selection_check_found().
 */
int tree_finish(struct tree *tree, int status);
