/*
 * The lock that keeps two mounts off one image: a POSIX record lock on the empty file IMAGE.lock.
 * The holder publishes its state as the length of the locked range, so the state can change on a
 * full disk and is never stale.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/log.h"

/* A holder's state only ever rises. Other releases read these numbers, so they must not change. */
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

/* All zeros is a lock that is not held. */
struct image_lock {
    char *path;
    int fd;
};

/* Does not wait: -EAGAIN, with `*holder` set, if another process has it. */
int image_lock_try(struct image_lock *lock, const char *image, struct image_holder *holder);

/* Both do nothing if the lock is not held. */
void image_lock_advance(struct image_lock *lock, enum image_state state);
void image_lock_release(struct image_lock *lock);

/*
 * Whether the lock file's path still leads to the locked file. If not, the lock may be in another
 * directory than the one that the image's path now names.
 */
bool image_lock_in_place(const struct image_lock *lock);

/*
 * The holder's own process must not call the functions below: they open and close the lock file,
 * and closing any descriptor of it releases a POSIX lock.
 */

struct image_holder image_lock_holder(const char *image);

/* Lets another process follow the holder of a lock. */
struct image_watch {
    struct image_lock file;
    pid_t pid;
};

/* False if nobody is found to hold it. Call image_watch_end() either way. */
bool image_watch_begin(struct image_watch *watch, const char *image);
void image_watch_end(struct image_watch *watch);

/* The state of the holder that image_watch_begin() found, or IMAGE_FREE once that has ended. */
enum image_state image_watch_state(const struct image_watch *watch);

/* Once the holder has ended: whether it died without calling image_lock_release(). */
bool image_watch_holder_died(const struct image_watch *watch);
