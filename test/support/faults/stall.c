/*
 * Preloaded, it holds up the next request of the kind that $STALL_FILE names, "read" or "write". It
 * then renames that file to end in "ed", and the request goes on when this is removed.
 */
#define FUSE_USE_VERSION 312
#include <dlfcn.h>
#include <fuse3/fuse_lowlevel.h>
#include <limits.h>
#include <linux/fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool names(const char *order, const char *kind)
{
    char text[8] = "";
    FILE *file = fopen(order, "re");
    bool named = file && fgets(text, sizeof text, file) && !strcmp(text, kind);
    if (file)
        fclose(file);
    return named;
}

static void stall(const char *order, const char *kind)
{
    char held[PATH_MAX];
    struct stat first, now;
    snprintf(held, sizeof held, "%sed", order);
    if (!names(order, kind) || stat(order, &first) || rename(order, held))
        return;
    while (!stat(held, &now) && now.st_ino == first.st_ino)
        usleep(2000);
}

void fuse_session_process_buf(struct fuse_session *se, const struct fuse_buf *buf)
{
    __typeof__(&fuse_session_process_buf) real = dlsym(RTLD_NEXT, "fuse_session_process_buf");
    const struct fuse_in_header *header = buf->mem;
    const char *order = getenv("STALL_FILE");
    if (order && (header->opcode == FUSE_READ || header->opcode == FUSE_WRITE))
        stall(order, header->opcode == FUSE_READ ? "read" : "write");
    real(se, buf);
}
