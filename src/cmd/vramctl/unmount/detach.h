/* Removing a mount, with umount(2) or, for a user, with fusermount3. */
#pragma once

#include "base/clock.h"
#include "base/log.h"

/*
 * How long to retry a busy mount. Closes reach the daemon late, and other programs may hold a mount
 * for a moment.
 */
#define BUSY_TIME SECOND
#define BUSY_PAUSE (5 * MILLISECOND)

/* With `lazily`, it succeeds even while processes hold the mount. Otherwise they cause -EBUSY. */
int detach_mount(const char *root, bool lazily, struct error *error);
