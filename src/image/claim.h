/* Taking an image's lock for a new mount, and waiting for a mount's last save to end. */
#pragma once

#include "config/options.h"
#include "image/lock.h"

/*
 * Checks `options->image` and takes its lock, waiting while another daemon loads or saves it. A
 * signal on `signal_fd` ends the wait. Sets `*path` to the image's real path, which the caller
 * frees even after a failure.
 */
int image_acquire(const struct options *options, const char *mountpoint, int signal_fd, char **path,
                  struct image_lock *lock, struct error *error);

/*
 * For a process that has just unmounted the volume: waits for the daemon's last save, and fails if
 * that did. `watch` must have been begun before the unmount.
 */
int image_await_save(const char *path, const struct image_watch *watch, struct error *error);
