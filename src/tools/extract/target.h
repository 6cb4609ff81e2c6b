/*
 * An extract target lets a tree (tools/extract/tree.h) make files on the volume. The tree's nodes
 * are then `struct inode *`, so write a file's runs with fs_write().
 *
 * Naming a file waits for the device as fs_confirm() does, so write several before committing them.
 * The tree's functions may call fs_notify(), so hold no lock and no workspace when calling them.
 */
#pragma once

#include "fs/fs.h"
#include "tools/extract/tree.h"

struct extract_target {
    struct fs *fs;

    /*
     * Whose rights apply. NULL while an image is loaded before mounting: the target then has all
     * rights, even under `ro`, the tree is `exact`, and the kernel is not notified.
     */
    const struct caller *caller;

    /*
     * If set, notifications to the kernel are saved for extract_target_notify(). Calls that do not
     * name a file may then be made with a workspace held.
     */
    bool defers;
    struct buf notifications;

    bool drained; /* the caller has called device_drain() since writing the files that it commits */
};

/* `target` and the reference to `dir` must last until tree_finish(). */
struct tree extract_target_tree(struct extract_target *target, struct inode *dir,
                                struct error *error);

/* Sends the deferred notifications. Call it after the last call made with `defers` set. */
void extract_target_notify(struct extract_target *target);
