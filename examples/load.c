/*
 * Loads a file into GPU memory, or with no CUDA into shared host memory.
 *
 *   cc load.c $(pkg-config --cflags --libs vramfs) -o load && ./load /mnt/vram/data.bin
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <vramfs/vramfs.h>

int main(int argc, char **argv)
{
    struct stat st;
    if (argc != 2)
        errx(2, "give one file");
    int fd = open(argv[1], O_RDONLY);
    if (fd < 0 || fstat(fd, &st))
        err(1, "%s", argv[1]);

    struct vramfs_memory *memory;
    struct vramfs_range all = {.length = (uint64_t)st.st_size};
    int status = vramfs_alloc_cuda(0, all.length, &memory);
    if (status == -ENODEV)
        status = vramfs_alloc_host(all.length, &memory);
    int64_t bytes = status ? status : vramfs_read(fd, memory, &all, 1);
    if (bytes < 0)
        errx(1, "%s", vramfs_error());

    /* The bytes are now at vramfs_memory_address(memory). */
    enum vramfs_path path = vramfs_last_path();
    printf("%lld bytes, %s%s\n", (long long)bytes,
           path == VRAMFS_PATH_DEVICE   ? "inside the GPU"
           : path == VRAMFS_PATH_SHARED ? "through shared host memory"
           : path == VRAMFS_PATH_COPY   ? "by a copy: "
                                        : "so none moved",
           vramfs_last_path_reason());
    vramfs_memory_free(memory);
    return 0;
}
