/* The FUSE session: mounting, unmounting, and the daemon's notifications to the kernel. */
#pragma once

#include "base/base.h"
#include "base/log.h"

struct daemon;

/* Returns 0 if /dev/fuse can be opened, and otherwise a negative errno. */
int session_probe(struct error *error);

/*
 * Checks the mount point and /dev/fuse, so that a mount that cannot succeed fails before the
 * device's memory is taken. Sets `daemon->mountpoint`.
 */
int session_prepare(struct daemon *daemon, struct error *error);
int session_mount(struct daemon *daemon, struct error *error);

/* Waits for the mount to answer a stat, and tunes its read-ahead. The workers must be running. */
int session_confirm(struct daemon *daemon, struct error *error);

/* Unmounts, unless the mount point now holds another mount, and destroys the session. */
void session_end(struct daemon *daemon);

/*
 * These make the kernel invalidate a range of a file's cached pages, or a cached name. The kernel
 * may first wait for the replies to other requests, so call them with no lock held, and only while
 * workers are free to serve those. They fail, harmlessly, if the kernel has nothing cached.
 */
void session_invalidate_pages(struct daemon *daemon, uint64_t ino, uint64_t offset,
                              uint64_t length);
void session_invalidate_name(struct daemon *daemon, uint64_t directory, const char *name);

/*
 * Stores bytes in a file's cached pages, and returns whether that succeeded. It may wait in the
 * same way as session_invalidate_pages().
 */
bool session_fill_pages(struct daemon *daemon, uint64_t ino, uint64_t offset, void *data,
                        size_t length);
