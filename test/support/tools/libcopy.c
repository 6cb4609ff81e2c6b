/*
 * Copies a file through libvramfs and shared host memory, and syncs the copy. Several copies are
 * written at once, from the same memory.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vramfs/vramfs.h"

#define MOST_COPIES 32

static struct vramfs_memory *memory;
static struct vramfs_range all;

struct copy {
    pthread_t thread;
    int fd;
};

/* Returns NULL for success. */
static void *write_copy(void *argument)
{
    const struct copy *copy = argument;
    if (vramfs_write(copy->fd, memory, &all, 1) >= 0)
        return NULL;
    warnx("%s", vramfs_error());
    return argument;
}

int main(int argc, char **argv)
{
    int count = argc - 2;
    if (count < 1 || count > MOST_COPIES)
        errx(2, "usage: libcopy FROM TO...");
    struct stat st;
    struct copy copies[MOST_COPIES];
    int from = open(argv[1], O_RDONLY);
    if (from < 0 || fstat(from, &st))
        err(1, "cannot open the files");
    for (int i = 0; i < count; i++)
        if ((copies[i].fd = open(argv[i + 2], O_WRONLY | O_CREAT, 0644)) < 0)
            err(1, "cannot open the files");
    all.length = (uint64_t)st.st_size;
    int failed = vramfs_alloc_host(all.length, &memory) || vramfs_read(from, memory, &all, 1) < 0;
    if (failed) {
        warnx("%s", vramfs_error());
        count = 0;
    }
    for (int i = 0; i < count; i++)
        if (pthread_create(&copies[i].thread, NULL, write_copy, &copies[i]))
            errx(1, "cannot start a thread");
    for (int i = 0; i < count; i++) {
        void *failure;
        failed |= pthread_join(copies[i].thread, &failure) || failure;
    }
    vramfs_memory_free(memory);
    for (int i = 0; !failed && i < count; i++)
        if (fsync(copies[i].fd))
            err(1, "cannot sync the copy");
    return failed;
}
