/* The volumes that the caller can see, and how each is doing. */
#pragma once

#include "cmd/vramctl/volumes/volume_table.h"

#define VOLUME_SAVING "saving"
#define VOLUME_STOPPED "stopped"
#define VOLUME_DEAD "dead"
#define VOLUME_UNRESPONSIVE "unresponsive"

/* A text that does not apply is empty. The numbers are known only if `pid` is not 0. */
struct volume {
    char mount[PATH_MAX];
    char state[16]; /* one of the above, or what the daemon's stats say */
    bool foreign;   /* another user's, which root may list but not enter */
    uint64_t pid, total_bytes, used_bytes, inodes, image_saved_at;
    char device[256], image[PATH_MAX], image_error[640], backing[PATH_MAX];
};

/*
 * Adds a struct volume for each mounted volume, once however many mounts it has. It asks all the
 * daemons at the same time, and gives up on those that take over a second.
 */
int volumes_find_mounted(struct buf *volumes, struct error *error);

/* Adds those whose daemon is still saving after its unmount. */
int volumes_find_saving(struct buf *volumes, struct error *error);

/*
 * Fills in all but `mount` and `foreign` from the daemon behind `root`, however long that takes.
 * `folder` is as in struct volume_mount. Returns 0 or a negative errno.
 */
int volume_ask(const char *root, bool folder, struct volume *volume);
