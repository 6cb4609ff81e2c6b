/*
 * The fallback for transfers, which works for any file: pread() and pwrite(), and CUDA's own
 * copies.
 */
#pragma once

#include "lib/memory.h"

/* Returns the bytes moved, or a negative errno. */
int64_t copy_ranges(int fd, int flags, const struct vramfs_memory *memory,
                    const struct share_range *ranges, size_t count, bool writing,
                    struct error *error);

/* Sets `error` to describe the negative errno `status`, and returns `status`. */
int copy_explain(int status, bool writing, struct error *error);
