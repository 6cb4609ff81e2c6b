#include "preload/vma.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* PROCMAP_QUERY of Linux 6.11, which older headers lack; see linux/fs.h. */
struct vma_query {
    uint64_t size, query_flags, address, start, end, flags, page_bytes, offset, inode;
    uint32_t major, minor, name_bytes, build_id_bytes;
    uint64_t name, build_id;
};

#define QUERY_VMA _IOWR('f', 17, struct vma_query)
#define QUERY_READABLE 1U

static bool query(FILE *maps, uint64_t address, struct vma *vma)
{
    struct vma_query found = {sizeof found, .address = address};
    if (ioctl(fileno(maps), QUERY_VMA, &found))
        return false;
    *vma = (struct vma){found.start,  found.end,
                        found.offset, makedev(found.major, found.minor),
                        found.inode,  found.flags & QUERY_READABLE};
    return true;
}

/* From glibc 2.38 on, strtoull and sscanf would tie the library to that version. */
static uint64_t take_number(const char **text, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t value = 0;
    for (const char *digit; (digit = memchr(digits, **text, base)); ++*text)
        value = value * base + (uint64_t)(digit - digits);
    *text += **text != '\0';
    return value;
}

/* A line of /proc/self/maps is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static struct vma parse(const char *line)
{
    struct vma vma;
    vma.start = take_number(&line, 16);
    vma.end = take_number(&line, 16);
    vma.readable = *line == 'r';
    line += strnlen(line, sizeof "rwxp");
    vma.offset = take_number(&line, 16);
    unsigned major = (unsigned)take_number(&line, 16);
    vma.device = makedev(major, (unsigned)take_number(&line, 16));
    vma.inode = take_number(&line, 10);
    return vma;
}

/* Linux maps from the top down, so a model's line comes before those of most libraries. */
static void read_lines(FILE *maps, uint64_t address, struct vma *vma)
{
    char *line = NULL;
    size_t room = 0;
    while (vma->end <= address && getline(&line, &room, maps) > 0)
        *vma = parse(line);
    free(line);
}

bool vma_find(struct byte_range addresses, struct vma *vma)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    *vma = (struct vma){0};
    if (!query(maps, addresses.start, vma))
        read_lines(maps, addresses.start, vma);
    fclose(maps);
    return vma->start <= addresses.start && addresses.end <= vma->end && vma->inode &&
           vma->readable;
}

bool vma_path(const struct vma *vma, char path[PATH_MAX])
{
    char link[80];
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIx64 "-%" PRIx64, vma->start, vma->end);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}
