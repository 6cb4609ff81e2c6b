#include "lib/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool file_is_locked(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

/* Before Linux 6.16 only fdatasync(), and not sync_file_range(), waits for the daemon. */
int file_write_back(int fd, struct share_file_state *state, struct error *error)
{
    bool failed = ioctl(fd, SHARE_FILE_STATE, state);
    if (!failed && state->has_writers)
        failed = TEMP_FAILURE_RETRY(fdatasync(fd)) || ioctl(fd, SHARE_FILE_STATE, state);
    int status = failed ? -errno : 0;
    return failed
               ? error_set(error, status, "cannot bring the file up to date: %s", strerror(-status))
               : 0;
}
