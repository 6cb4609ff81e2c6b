/*
 * The lock that keeps two mounts off one image: a POSIX record lock on the empty file IMAGE.lock.
 * The state is the length of the locked range, so it can change on a full disk and is never stale.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/log.h"

/* A holder only goes down this list. Other releases read these numbers. */
enum image_state {
    IMAGE_FREE = 0,
    IMAGE_LOADING = 1,
    IMAGE_MOUNTED = 2,
    IMAGE_SAVING = 3, /* after the unmount */
    IMAGE_SAVE_FAILED = 4,
};

struct image_holder {
    enum image_state state;
    pid_t pid;
};

/* All zeros is not held. */
struct image_lock {
    char *path;
    int fd;
};

/* Does not wait: -EAGAIN, with `*holder` set, if another process has it. */
int image_lock_try(struct image_lock *lock, const char *image, struct image_holder *holder);

/* These two do nothing unless it is held. */
void image_lock_advance(struct image_lock *lock, enum image_state state);
void image_lock_release(struct image_lock *lock);

/* Whether its path still leads to it. If not, it may guard another directory than the image's. */
bool image_lock_in_place(const struct image_lock *lock);

/* The rest is never for the holder's own process, which would lose the lock. */

struct image_holder image_lock_holder(const char *image);

/* A lock as another process follows it. */
struct image_watch {
    struct image_lock file;
    pid_t pid;
};

/* False if nobody is found to hold it. Call image_watch_end() either way. */
bool image_watch_begin(struct image_watch *watch, const char *image);
void image_watch_end(struct image_watch *watch);

/* That first holder's; IMAGE_FREE once it has ended. */
enum image_state image_watch_state(const struct image_watch *watch);

/* Once it has ended: whether it was cut off, and so never came to image_lock_release(). */
bool image_watch_holder_died(const struct image_watch *watch);
