/*
 * Makes an archive's members under a directory, by the same rules on the volume
 * (tools/extract/target.h) and on any other filesystem:
 *
 * - Leading slashes are dropped. A name with "..", or that leads through a symlink, is refused.
 * - Owners and xattrs that the caller may not set are left out, and setuid and setgid with them.
 * - All but directories are made with no name, and named when whole, in place of what was there.
 * - Directories get their attributes last.
 *
 * A refused member is passed over, and reported by tree_finish(). Any other failure is explained in
 * `error`, and should end the work.
 */
#pragma once

#include "base/log.h"
#include "format/member.h"

/*
 * A filesystem, as one caller may change it. A node is a file of any type, held until release().
 * Nothing follows a symlink. Results are 0 or a negative errno.
 */
struct tree_target {
    int (*lookup)(void *context, void *dir, const char *name, void **node);
    /* Only a directory takes `name` at once; all else has none. The umask applies to `mode`. */
    int (*make)(void *context, void *dir, const char *name, mode_t mode,
                const struct member *member, void **node);
    /* Gives a node that name, in place of any other; -EISDIR if that is a directory's. */
    int (*place)(void *context, void *node, void *dir, const char *name);
    int (*remove)(void *context, void *dir, const char *name, bool directory);
    int (*stat)(void *context, void *node, struct stat *st);
    int (*set_owner)(void *context, void *node, uid_t uid, gid_t gid); /* -1 keeps one */
    int (*set_mode)(void *context, void *node, mode_t mode);
    int (*set_xattr)(void *context, void *node, struct member_xattr xattr);
    int (*set_times)(void *context, void *node, const struct timespec times[2]);
    void (*release)(void *context, void *node);
};

/* A directory on the way to the last member. */
struct tree_step {
    void *node;
    size_t depth, path_length;
};

/* Set the fields before `members`, and the rest to zeros. */
struct tree {
    const struct tree_target *target;
    void *context;
    void *root; /* not released here */
    bool exact; /* whatever would be refused or left out is a failure */
    struct error *error;

    bool keeps_root; /* it was there before, so a member "./" does not change it */

    /* Optional: asked whether the directories that wait may take that much memory in all. */
    int (*charge)(void *charge_context, uint64_t bytes, struct error *error);
    void *charge_context;

    uint64_t members, bytes; /* made so far */
    bool lost_acl;           /* one of them lacks an ACL that the archive has */

    /* Private. */
    uint64_t refused;
    int refusal;
    struct error reason; /* for the first that was refused */
    struct buf path, parent_path, directories;
    void *parent;
    struct tree_step steps[64]; /* the last is `parent`; none if that is the root */
    size_t step_count;
    uint64_t deferred_bytes;
};

/* Makes a member that has no body. */
int tree_add(struct tree *tree, const struct member *member);

/*
 * For one that has: gives a nameless node of `member->size` zeros to write the runs to, or NULL if
 * the member is refused. Several may be open at once, but a hard link finds only what is committed.
 */
int tree_create(struct tree *tree, const struct member *member, void **file);

/* Each releases the file. The first gives it its attributes and its name. */
int tree_commit(struct tree *tree, const struct member *member, void *file);
void tree_discard(struct tree *tree, void *file);

/* Explains a failure to write the member's body, and returns `status`. */
int tree_fail(struct tree *tree, const struct member *member, int status);

/* Passes over a member for that cause, as tree_add() would. */
int tree_refuse(struct tree *tree, const struct member *member, int status);

/* Forgets the counts and the refusals, before the same archive is read once more. */
void tree_start_over(struct tree *tree);

/*
 * Always owed: finishes the directories and frees all. Returns `status`, which is that of the work
 * so far, or if that is 0 its own failure or the first refusal.
 */
int tree_finish(struct tree *tree, int status);
