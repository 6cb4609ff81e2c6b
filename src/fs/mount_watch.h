/*
 * A volume's present mount flags. FUSE tells its daemon nothing of a remount, and statvfs() would
 * be a request to that daemon itself, so the flags come from /proc/self/mountinfo.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/types.h>
#include <time.h>

#include "base/base.h"

/* A flag counts if every mount of the filesystem has it. */
enum {
    MOUNT_READ_ONLY = 1 << 0,
    MOUNT_NO_ATIME = 1 << 1,
};

struct mount_watch {
    atomic_uint flags;
    _Atomic time_t looked_at;
    pthread_mutex_t lock; /* guards the fields below; no other lock is taken under it */
    FILE *table;
    dev_t volume;
};

/* `flags` apply until mount_watch_start(), and for good if there is no /proc. */
void mount_watch_init(struct mount_watch *watch, unsigned flags);
void mount_watch_start(struct mount_watch *watch, dev_t volume);
void mount_watch_destroy(struct mount_watch *watch);

/*
 * Costs one poll(), and rereads the table only if some mount has changed. After an unmount it
 * returns the flags that were seen last.
 */
unsigned mount_watch_flags(struct mount_watch *watch);

/* As mount_watch_flags(), for hot paths: the result may be up to a second old. */
unsigned mount_watch_recent_flags(struct mount_watch *watch);
