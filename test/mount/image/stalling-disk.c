/*
 * Preloaded, it holds up writes to nameless files while $STALL_FILE exists, and adds a byte to that
 * to say so. The first write to each is reported.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t write(int fd, const void *buf, size_t n)
{
    __typeof__(&write) real = dlsym(RTLD_NEXT, "write");
    const char *stall = getenv("STALL_FILE");
    struct stat st;
    if (stall && (fcntl(fd, F_GETFL) & O_TMPFILE) == O_TMPFILE && !fstat(fd, &st)) {
        if (!st.st_size)
            fputs("vramfs: warning: a nameless file is begun\n", stderr);
        while (!truncate(stall, 1))
            usleep(10000);
    }
    return real(fd, buf, n);
}
