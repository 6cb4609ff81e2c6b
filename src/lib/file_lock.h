/* Closing any descriptor of a file releases all POSIX record locks that the process has on it. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>

/* Whether any process, this one included, may have such a lock on the file. */
static inline bool file_is_locked(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}
