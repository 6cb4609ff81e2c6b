/* The places where one volume is mounted. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/*
 * Adds the mount points that this process sees to `paths`, as in words.h, with no request to the
 * daemon. With another `process` than 0 they are those of its mount namespace, as far as we may
 * look into that, and lead there through /proc.
 */
void mount_table_list(pid_t process, dev_t volume, struct buf *paths);
