/*
 * Preloaded, it holds up one WRITE request if $STALL_FILE is empty, and adds a byte to that to say
 * so. The request goes on once the file is removed.
 */
#define FUSE_USE_VERSION 312
#include <dlfcn.h>
#include <fuse3/fuse_lowlevel.h>
#include <linux/fuse.h>
#include <stdlib.h>
#include <unistd.h>

void fuse_session_process_buf(struct fuse_session *se, const struct fuse_buf *buf)
{
    __typeof__(&fuse_session_process_buf) real = dlsym(RTLD_NEXT, "fuse_session_process_buf");
    const struct fuse_in_header *header = buf->mem;
    const char *stall = getenv("STALL_FILE");
    struct stat st;
    if (stall && header->opcode == FUSE_WRITE && !stat(stall, &st) && !st.st_size)
        while (!truncate(stall, 1))
            usleep(10000);
    real(se, buf);
}
