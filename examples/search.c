/*
 * Prints the lines that match an extended regular expression.
 *
 *   cc search.c $(pkg-config --cflags --libs vramfs) -o search && ./search 'status=5..' /mnt/vram
 */
#include <err.h>
#include <stdio.h>
#include <vramfs/vramfs.h>

static int print(const struct vramfs_match *match, void *context)
{
    (void)context;
    return printf("%s:%llu:%s\n", match->path, (unsigned long long)match->number, match->line) < 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "give a pattern and paths");
    int64_t lines = vramfs_grep(argv[1], VRAMFS_EXTENDED | VRAMFS_RECURSIVE,
                                (const char *const *)argv + 2, (size_t)argc - 2, print, NULL);
    if (lines < 0)
        errx(2, "%s", vramfs_error());
    return !lines;
}
