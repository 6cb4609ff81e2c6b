/* Reading and writing ranges: cut into batches, each sent to the daemon or else copied. */
#pragma once

#include <errno.h>

#include "lib/memory.h"

/* The daemon cannot move these bytes, so only an ordinary copy can. */
#define NO_DIRECT_PATH (-EMEDIUMTYPE)

/*
 * As vramfs_read(), for a caller with a fallback of its own: it never makes an ordinary copy, but
 * returns NO_DIRECT_PATH. `error` explains any failure.
 */
int64_t transfer_read_directly(int fd, struct vramfs_memory *memory, struct vramfs_range range,
                               struct error *error);

/* Fails as vramfs_read() would unless `fd` is a regular file that is open for reading. */
int transfer_check_readable(int fd, struct error *error);
