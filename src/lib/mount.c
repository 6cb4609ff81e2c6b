#include "lib/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/mount_table.h"
#include "text/pathname.h"

#define ROOT_INO 1

/* `flags` are those of statx(). An empty path is "/". */
static int examine(const char *path, int flags, struct statx *st)
{
    unsigned wanted = STATX_TYPE | STATX_INO | STATX_MNT_ID;
    return statx(AT_FDCWD, *path ? path : "/", flags | AT_NO_AUTOMOUNT, wanted, st) ? -errno : 0;
}

static dev_t device_of(const struct statx *st)
{
    return makedev(st->stx_dev_major, st->stx_dev_minor);
}

static bool lies_on(const struct statx *st, const struct mount *mount)
{
    return device_of(st) == mount->device && st->stx_mnt_id == mount->id;
}

/*
 * Shortens `mount->root`, which starts as any path on the mount, to the mount point. `st` describes
 * that path, before and after.
 */
static void cut_to_root(struct mount *mount, struct statx *st)
{
    for (char *slash; st->stx_ino != ROOT_INO && (slash = strrchr(mount->root, '/'));) {
        struct statx above;
        *slash = '\0';
        if (examine(mount->root, 0, &above) || !lies_on(&above, mount)) {
            *slash = '/';
            return;
        }
        *st = above;
    }
}

/* Asking the daemon itself is quicker than reading the table of mounts, which can be long. */
static int open_ctl(const char *root, bool folder, dev_t device)
{
    char path[PATH_MAX + sizeof "/" CTL_FOLDER_NAME];
    snprintf(path, sizeof path, "%s%s", root, folder ? "/" CTL_FOLDER_NAME : CTL_PATH);
    int ctl = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (ctl < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ? -EMEDIUMTYPE : -errno;
    struct stat st;
    if (fstat(ctl, &st) == 0 && st.st_dev == device && st.st_ino >> CONTROL_INO_SHIFT)
        return ctl;
    close(ctl);
    return -EMEDIUMTYPE;
}

int mount_open_ctl(const char *root, dev_t device)
{
    struct statx st;
    int status = examine(root, 0, &st);
    return status ? status : open_ctl(root, st.stx_ino != ROOT_INO, device);
}

int mount_open_volume_ctl(dev_t device)
{
    struct buf paths = {0};
    mount_table_list(0, device, &paths);
    int ctl = -EMEDIUMTYPE;
    for (size_t at = 0; ctl < 0 && !paths.failed && at < paths.length;
         at += strlen(paths.data + at) + 1)
        ctl = open_ctl(paths.data + at, false, device);
    ctl = paths.failed ? -ENOMEM : ctl;
    buf_free(&paths);
    return ctl;
}

/*
 * Gives the error for a file that is a mount by itself. It has no directory in which to look up a
 * control file, so only the mount table can say whether it is on vramfs.
 */
static int refuse_lone_file(dev_t device)
{
    struct buf paths = {0};
    mount_table_list(0, device, &paths);
    int status = paths.failed ? -ENOMEM : paths.length ? -EREMOTE : -EMEDIUMTYPE;
    buf_free(&paths);
    return status;
}

static int add_mount(struct buf *mounts, const char *real_path, struct statx st)
{
    struct mount mount = {.root = strdup(real_path), .device = device_of(&st), .id = st.stx_mnt_id};
    if (!mount.root)
        return -ENOMEM;
    if (!strcmp(mount.root, "/"))
        *mount.root = '\0';
    cut_to_root(&mount, &st);
    mount.folder = st.stx_ino != ROOT_INO;
    mount.ctl = S_ISDIR(st.stx_mode) ? open_ctl(mount.root, mount.folder, mount.device)
                                     : refuse_lone_file(mount.device);
    if (mount.ctl >= 0 && BUF_PUSH(mounts, mount))
        return 0;
    free(mount.root);
    if (mount.ctl < 0)
        return mount.ctl;
    close(mount.ctl);
    return -ENOMEM;
}

static bool holds(const struct mount *mount, const char *real_path, const struct statx *st)
{
    return lies_on(st, mount) && pathname_lies_in(real_path, mount->root);
}

static struct place resolve(struct buf *mounts, const char *path)
{
    struct place place = {.real_path = realpath(path, NULL)};
    struct statx st;
    if (!place.real_path || examine(place.real_path, 0, &st)) {
        place.binding.status = -errno;
        return place;
    }
    size_t count = BUF_COUNT(mounts, struct mount);
    while (place.mount < count &&
           !holds(&BUF_ITEMS(mounts, struct mount)[place.mount], place.real_path, &st))
        place.mount++;
    if (place.mount == count)
        place.binding.status = add_mount(mounts, place.real_path, st);
    if (!place.binding.status) {
        const char *root = BUF_ITEMS(mounts, struct mount)[place.mount].root;
        const char *rest = place.real_path + strlen(root);
        place.binding.path = *rest ? rest : "/";
    }
    return place;
}

/* Makes the first `length` bytes of a path the locator's directory. */
static const struct place *enter(struct locator *locator, const char *path, size_t length)
{
    struct buf *directory = &locator->directory;
    if (directory->data && directory->length == length && !memcmp(directory->data, path, length))
        return &locator->directory_place;
    free(locator->directory_place.real_path);
    buf_free(directory);
    locator->directory_place = buf_add(directory, path, length)
                                   ? resolve(&locator->mounts, length ? directory->data : ".")
                                   : (struct place){.binding.status = -ENOMEM};
    return &locator->directory_place;
}

/*
 * The fast path for a file in the same directory as the last one: one system call, where realpath()
 * makes one for each component. Returns false if the caller must use resolve().
 */
static bool locate_plain_file(struct locator *locator, const char *path, struct place *place)
{
    struct statx st;
    if (examine(path, AT_SYMLINK_NOFOLLOW, &st) ||
        !(S_ISREG(st.stx_mode) || (locator->keeps_links && S_ISLNK(st.stx_mode))))
        return false;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const struct place *directory = enter(locator, path, (size_t)(name - path));
    if (directory->binding.status)
        return false;
    const struct mount *mount = &BUF_ITEMS(&locator->mounts, struct mount)[directory->mount];
    char *real_path;
    if (!lies_on(&st, mount) || asprintf(&real_path, "%s/%s", directory->real_path, name) < 0)
        return false;
    *place = (struct place){{0, real_path + strlen(mount->root)}, directory->mount, real_path};
    return true;
}

struct place mount_locate(struct locator *locator, const char *path)
{
    struct place place;
    return locate_plain_file(locator, path, &place) ? place : resolve(&locator->mounts, path);
}

bool mount_is_read_only(const char *path)
{
    struct statvfs volume;
    return statvfs(path, &volume) == 0 && volume.f_flag & ST_RDONLY;
}

void mount_close_all(struct locator *locator)
{
    struct buf *mounts = &locator->mounts;
    buf_free(&locator->directory);
    free(locator->directory_place.real_path);
    for (size_t i = 0; i < BUF_COUNT(mounts, struct mount); i++) {
        struct mount *mount = &BUF_ITEMS(mounts, struct mount)[i];
        if (mount->ctl >= 0)
            close(mount->ctl);
        free(mount->root);
    }
    buf_free(mounts);
}
