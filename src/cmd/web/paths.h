/*
 * Finds the files that a request names. Linux itself keeps each path inside the volume, whatever
 * symlinks, renames and other mounts lie on the way. The functions set `exchange->error`.
 */
#pragma once

#include "cmd/web/exchange.h"

/* Fails with -ENODEV unless that is the mount point of a volume, whose daemon may have died. */
int paths_check_mount(struct exchange *exchange, const char *mount);

/* Sets `mount` and `root` from the argument "volume". */
int paths_open_volume(struct exchange *exchange);

/* Opens a path from the volume's root, which may be NULL. Returns a descriptor or a negative errno.
 */
int paths_open_any(struct exchange *exchange, const char *path, int flags);

/* The same, but the control files are refused. */
int paths_open(struct exchange *exchange, const char *path, int flags);

/* Opens the folder of the argument "folder", and gives the argument `key`, which is a single name.
 */
int paths_open_parent(struct exchange *exchange, const char *key, const char **name);

int paths_require_name(struct exchange *exchange, const char *key, const char **name);
