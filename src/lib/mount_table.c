#include "lib/mount_table.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "text/words.h"

#define TYPE "fuse.vramfs"

/* FUSE gives the device number even to users who may not enter, if statx() asks for no field. */
static bool is_on(const char *path, dev_t volume)
{
    struct statx st;
    return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &st) &&
           makedev(st.stx_dev_major, st.stx_dev_minor) == volume;
}

void mount_table_list(pid_t process, dev_t volume, struct buf *paths)
{
    char name[32] = "/proc/self/mounts", root[32] = "";
    if (process) {
        snprintf(name, sizeof name, "/proc/%ld/mounts", (long)process);
        snprintf(root, sizeof root, "/proc/%ld/root", (long)process);
    }
    FILE *table = setmntent(name, "re");
    if (!table)
        return;
    char line[2 * PATH_MAX], path[sizeof root + sizeof line];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof line);) {
        snprintf(path, sizeof path, "%s%s", root, entry.mnt_dir);
        if (!strcmp(entry.mnt_type, TYPE) && is_on(path, volume))
            words_add(paths, path);
    }
    endmntent(table);
}
