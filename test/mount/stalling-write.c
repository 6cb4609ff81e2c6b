/*
 * Preloaded, it holds up the next WRITE request once $STALL_FILE exists. It then renames that to
 * end in "ed", and the request goes on when this is removed.
 */
#define FUSE_USE_VERSION 312
#include <dlfcn.h>
#include <fuse3/fuse_lowlevel.h>
#include <limits.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void stall(const char *order)
{
    char held[PATH_MAX];
    struct stat first, now;
    snprintf(held, sizeof held, "%sed", order);
    if (stat(order, &first) || rename(order, held))
        return;
    while (!stat(held, &now) && now.st_ino == first.st_ino)
        usleep(2000);
}

void fuse_session_process_buf(struct fuse_session *se, const struct fuse_buf *buf)
{
    __typeof__(&fuse_session_process_buf) real = dlsym(RTLD_NEXT, "fuse_session_process_buf");
    const struct fuse_in_header *header = buf->mem;
    const char *order = getenv("STALL_FILE");
    if (order && header->opcode == FUSE_WRITE)
        stall(order);
    real(se, buf);
}
