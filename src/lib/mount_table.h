/*
 * Lists the places where one volume is mounted. It uses getmntent_r(), not libmount: libvramfs
 * needs nothing but libc, and loading libmount would slow every start of vramctl.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/*
 * Adds the volume's mount points to `paths`, a list as in text/words.h, with no request to the
 * daemon. If `process` is 0 they are those of our own mount namespace. Otherwise they are those of
 * that process's namespace, as far as we may look into it, and each starts with /proc/PID/root.
 */
void mount_table_list(pid_t process, dev_t volume, struct buf *paths);
