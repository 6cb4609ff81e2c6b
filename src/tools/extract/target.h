/*
 * The volume as the target of a tree (tools/extract/tree.h), whose nodes are then `struct inode *`:
 * write a file's runs with fs_write(). Naming a file waits for the device as fs_confirm() does, so
 * write several before committing them. As for fs_notify(), hold no lock and no workspace when
 * calling the tree.
 */
#pragma once

#include "fs/fs.h"
#include "tools/extract/tree.h"

struct extract_target {
    struct fs *fs;

    /*
     * NULL before the mount exists: then it has all rights, even under `ro`, the tree is exact, and
     * the kernel is told nothing.
     */
    const struct caller *caller;

    /*
     * All calls but those that name a file then leave their news for extract_target_notify(), and
     * so may be made with a workspace held.
     */
    bool defers;
    struct buf notifications;

    bool drained; /* the device has been, since the files being committed were written */
};

/* `target` and the reference to `dir` must last until tree_finish(). */
struct tree extract_target_tree(struct extract_target *target, struct inode *dir,
                                struct error *error);

/* Tells the kernel what was deferred. It is owed after the last call that defers. */
void extract_target_notify(struct extract_target *target);
