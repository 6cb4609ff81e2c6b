/* Descriptors of files on the host: whole reads and writes, paths and closing. */
#pragma once

#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/base.h"
#include "base/buf.h"

/*
 * Like pwrite() if `writes`, and otherwise like pread(), but carries on after a short count.
 * Returns the count, which is short only at the end of the file, or a negative errno.
 */
ssize_t io_transfer_at(int fd, bool writes, void *data, size_t length, uint64_t offset);

/* Like write(), but carries on after a short count. Returns 0, or a negative errno and sets it. */
int io_write_all(int fd, const void *data, size_t length);

/* Adds the rest of the file to `bytes`. Fails with -EFBIG once that holds over `limit`. */
int io_read_all(int fd, size_t limit, struct buf *bytes);

/* A path that leads to a descriptor's file, even if that is a symlink. */
struct fd_path {
    char text[32];
};

static inline struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static inline void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}
