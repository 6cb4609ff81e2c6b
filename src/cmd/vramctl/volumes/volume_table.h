/* The vramfs mounts of our mount namespace, found with no request to any daemon. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/log.h"

struct volume_mount {
    char path[PATH_MAX];
    dev_t device;
    uid_t uid; /* of the user who mounted it */
    gid_t gid;
    bool folder;      /* it shows only a part of its volume */
    bool allow_other; /* FUSE lets other users in */
};

/* Adds a struct volume_mount for each mount that no other mount hides, oldest first. */
int volume_table_read(struct buf *mounts, struct error *error);

/*
 * As realpath(), but the last component may be missing, or be a mount whose daemon does not answer.
 * Returns 0 or a negative errno.
 */
int volume_real_path(const char *path, char real_path[PATH_MAX]);

/* Finds the mount whose mount point is `path`. Returns false if there is none. */
bool volume_table_find(const char *path, struct volume_mount *out);
