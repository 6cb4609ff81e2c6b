/*
 * Prints what libvramfs's grep and hash give their callbacks, and then the call's result.
 *
 *   libsearch grep|hash FLAGS STOP-AFTER PATTERN|ALGORITHM PATH...
 */
#include <inttypes.h>
#include <vramfs/vramfs.h>

#include "tool.h"

static int found(const struct vramfs_match *match, void *left)
{
    EXPECT(!match->line[match->length]);
    printf("%s:%" PRIu64 ":%" PRIu64 ":", match->path, match->number, match->offset);
    fwrite(match->line, 1, match->length, stdout);
    putchar('\n');
    return !--*(size_t *)left;
}

static int hashed(const char *path, const char *hex_digest, void *left)
{
    printf("%s  %s\n", hex_digest, path);
    return !--*(size_t *)left;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(2, "usage: libsearch grep|hash FLAGS STOP-AFTER PATTERN|ALGORITHM PATH...");
    unsigned flags = (unsigned)parse_size(argv[2]);
    size_t left = parse_size(argv[3]), count = (size_t)argc - 5;
    const char *const *paths = (const char *const *)argv + 5;
    int64_t result =
        strcmp(argv[1], "grep")
            ? vramfs_hash(*argv[4] ? argv[4] : NULL, flags, paths, count, hashed, &left)
            : vramfs_grep(argv[4], flags, paths, count, found, &left);
    if (result < 0)
        errx(1, "%s (%s)", vramfs_error(), strerror((int)-result));
    printf("%" PRId64 "\n", result);
    return 0;
}
