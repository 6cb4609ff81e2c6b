/* Holds up a save or a FUSE request, so that a test can act while it is under way. */
#define FUSE_USE_VERSION 312
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <linux/fuse.h>
#include <sys/stat.h>
#include <unistd.h>

#include "panel.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WRAPPED(write);
ssize_t __wrap_write(int fd, const void *data, size_t length)
{
    struct stat st;
    if ((fcntl(fd, F_GETFL) & O_TMPFILE) == O_TMPFILE && !fstat(fd, &st)) {
        panel->saves_begun += !st.st_size;
        for (; panel->stall == STALL_DISK; usleep(2000))
            panel->stalled = 1;
    }
    return __real_write(fd, data, length);
}

static void stall_first(enum panel_stall kind)
{
    if (panel->stall != kind || atomic_exchange(&panel->stalled, 1))
        return;
    while (panel->stall == kind)
        usleep(2000);
}

WRAPPED(fuse_session_process_buf);
void __wrap_fuse_session_process_buf(struct fuse_session *session, const struct fuse_buf *request)
{
    const struct fuse_in_header *header = request->mem;
    if (header->opcode == FUSE_READ)
        stall_first(STALL_READ);
    else if (header->opcode == FUSE_WRITE)
        stall_first(STALL_WRITE);
    __real_fuse_session_process_buf(session, request);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
