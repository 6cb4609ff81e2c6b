/* Copies a file through libvramfs and shared host memory, and syncs the copy. */
#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vramfs/vramfs.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: libcopy FROM TO");
    struct stat st;
    int from = open(argv[1], O_RDONLY), to = open(argv[2], O_WRONLY | O_CREAT, 0644);
    if (from < 0 || to < 0 || fstat(from, &st))
        err(1, "cannot open the files");
    struct vramfs_memory *memory = NULL;
    struct vramfs_range all = {.length = (uint64_t)st.st_size};
    int failed = vramfs_alloc_host(all.length, &memory) || vramfs_read(from, memory, &all, 1) < 0 ||
                 vramfs_write(to, memory, &all, 1) < 0;
    if (failed)
        warnx("%s", vramfs_error());
    vramfs_memory_free(memory);
    if (!failed && fsync(to))
        err(1, "cannot sync the copy");
    return failed;
}
