/* Finding the vramfs mount that a path is on. */
#pragma once

#include <sys/types.h>

#include "proto/protocol.h"

#define CONTROL_INO_SHIFT 62 /* the numbers of control files lie above those of any real file */

struct mount {
    char *root; /* with no slash at its end, so empty for "/" */
    dev_t device;
    uint64_t id;      /* the kernel's, which tells the mounts of one volume apart */
    bool folder;      /* it shows only a folder of its volume */
    int ctl;          /* an open descriptor of its CTL_PATH or CTL_FOLDER_NAME */
    bool borrows_ctl; /* `ctl` belongs to another mount, which shows the whole volume */
};

/* One path of a request. */
struct place {
    struct binding binding;
    size_t mount; /* an index into the locator's mounts, unless the binding holds an error */
    char *real_path;
};

/* Holds the mounts that have been found so far. All zeros at first. */
struct locator {
    bool keeps_links;  /* a symlink at the end of a path is not followed */
    struct buf mounts; /* of struct mount */

    /* Private: the directory of the last path, which long lists name again and again. */
    struct buf directory;
    struct place directory_place;
};

/*
 * Resolves `path`, and adds its mount to the locator's if it is new. A path that is not on vramfs
 * gets -EMEDIUMTYPE, and a file that is a bind mount by itself -EREMOTE. The caller frees
 * `real_path`.
 */
struct place mount_locate(struct locator *locator, const char *path);

/*
 * Clients must check this themselves, since FUSE tells the daemon nothing of a remount or of a
 * read-only bind mount.
 */
bool mount_is_read_only(const char *path);

/*
 * Both open a control file, and return its descriptor or a negative errno. mount_open_ctl() uses
 * the mount at `root`, and mount_open_volume_ctl() looks for a mount of the whole volume.
 */
int mount_open_ctl(const char *root, dev_t device);
int mount_open_volume_ctl(dev_t device);

void mount_close_all(struct locator *locator);
