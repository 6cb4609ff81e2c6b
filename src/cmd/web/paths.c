#include "cmd/web/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/mount.h"

int paths_check_mount(struct exchange *exchange, const char *mount)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return exchange_fail(exchange, "/proc/self/mounts", errno);
    char line[8 * PATH_MAX];
    bool found = false;
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof line);)
        if (!strcmp(entry.mnt_dir, mount)) /* the last such mount hides the others */
            found = !strcmp(entry.mnt_type, "fuse.vramfs");
    endmntent(table);
    return found ? 0
                 : error_set(&exchange->error, -ENODEV, "no volume is mounted at %.400s", mount);
}

int paths_open_volume(struct exchange *exchange)
{
    int status = exchange_require(exchange, "volume", &exchange->mount);
    if (status || (status = paths_check_mount(exchange, exchange->mount)))
        return status;
    struct statfs filesystem;
    exchange->root = open(exchange->mount, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (exchange->root < 0 || fstatfs(exchange->root, &filesystem))
        return exchange_fail(exchange, exchange->mount, errno);
    return filesystem.f_type == FUSE_SUPER_MAGIC
               ? 0
               : error_set(&exchange->error, -ENODEV, "%.400s was unmounted", exchange->mount);
}

int paths_open_any(struct exchange *exchange, const char *path, int flags)
{
    struct open_how how = {(unsigned)(flags | O_CLOEXEC), flags & O_CREAT ? 0600 : 0,
                           RESOLVE_BENEATH | RESOLVE_NO_XDEV};
    path = path ? path : ".";
    int fd = (int)syscall(SYS_openat2, exchange->root, path, &how, sizeof how);
    return fd < 0 ? exchange_fail(exchange, path, errno) : fd;
}

int paths_open(struct exchange *exchange, const char *path, int flags)
{
    int fd = paths_open_any(exchange, path, flags);
    struct stat st;
    int cause = fd < 0 ? 0 : fstat(fd, &st) ? errno : st.st_ino >> CONTROL_INO_SHIFT ? EACCES : 0;
    if (!cause)
        return fd;
    close(fd);
    return exchange_fail(exchange, path ? path : ".", cause);
}

int paths_require_name(struct exchange *exchange, const char *key, const char **name)
{
    int status = exchange_require(exchange, key, name);
    if (!status && (strchr(*name, '/') || !strcmp(*name, ".") || !strcmp(*name, "..")))
        return error_set(&exchange->error, -EINVAL, "'%.300s' cannot be the name of a file", *name);
    return status;
}

int paths_open_parent(struct exchange *exchange, const char *key, const char **name)
{
    int status = paths_require_name(exchange, key, name);
    return status
               ? status
               : paths_open(exchange, exchange_argument(exchange, "folder"), O_PATH | O_DIRECTORY);
}
