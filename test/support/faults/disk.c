/* A disk that fails or is full. Of an image, only the sync is affected. */
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "panel.h"

static bool fails(bool needs_space)
{
    int code = fault_strikes(FAULT_DISK)                       ? EIO
               : needs_space && fault_strikes(FAULT_DISK_FULL) ? ENOSPC
                                                               : 0;
    errno = code ? code : errno;
    return code;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define FAILING(type, name, needs_space, parameters, arguments)                                    \
    WRAPPED(name);                                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails(needs_space) ? -1 : __real_##name arguments;                                  \
    }

FAILING(ssize_t, pread64, false, (int fd, void *data, size_t length, off64_t at),
        (fd, data, length, at))
FAILING(ssize_t, pwrite64, true, (int fd, const void *data, size_t length, off64_t at),
        (fd, data, length, at))
FAILING(ssize_t, pwritev64v2, true,
        (int fd, const struct iovec *parts, int count, off64_t at, int flags),
        (fd, parts, count, at, flags))
FAILING(int, fallocate64, !mode, (int fd, int mode, off64_t at, off64_t length),
        (fd, mode, at, length))
FAILING(ssize_t, copy_file_range, true,
        (int from, off64_t *from_at, int to, off64_t *to_at, size_t length, unsigned flags),
        (from, from_at, to, to_at, length, flags))
FAILING(int, fsync, false, (int fd), (fd))
FAILING(int, fdatasync, false, (int fd), (fd))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
