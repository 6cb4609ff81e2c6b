/* Deciding whether a mount may have an image. For saver.c. */
#pragma once

#include "config/options.h"
#include "image/lock.h"

/* Sets `*path`, which the caller frees either way, to the image's real path, and takes its lock. */
int image_acquire(const struct options *options, const char *mountpoint, int signal_fd, char **path,
                  struct image_lock *lock, struct error *error);

/*
 * After an unmount, from another process: waits for its save to end, and tells if that failed. The
 * watch is from before the unmount.
 */
int image_await_save(const char *path, const struct image_watch *watch, struct error *error);
