/*
 * What a daemon publishes while it saves after its unmount, when it has no control directory left.
 * The record is a memfd that others find under /proc/PID/fd, so it needs no room on a disk, is
 * readable while the daemon is stuck, and ends with the daemon.
 */
#pragma once

#include <limits.h>

#include "base/buf.h"
#include "base/log.h"

/* Other releases read this, so a new layout needs a new name in last_save.c. */
struct last_save {
    uint64_t pid, total_bytes, used_bytes;
    uint64_t saved_at; /* see struct image_report */
    char mount[PATH_MAX], image[PATH_MAX], device[256];
    char failure[640]; /* empty until a try has failed */
};

/* Creates or updates this process's record. `*fd` starts as -1, and closing it ends the record. */
void last_save_publish(int *fd, const struct last_save *record);

/* Adds a struct last_save for each such daemon that we may look into: our own, or for root all. */
void last_save_find_all(struct buf *records);
