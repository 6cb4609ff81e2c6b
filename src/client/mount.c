#include "client/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ROOT_INO 1
#define CONTROL_INO_SHIFT 62 /* the numbers of control files lie above those of any real file */

/* Cuts `path` down to the root of its filesystem. Returns false if that is not a vramfs root. */
static bool cut_to_root(char *path, dev_t device)
{
    for (;;) {
        struct stat st;
        if (stat(*path ? path : "/", &st) != 0 || st.st_dev != device)
            return false;
        if (st.st_ino == ROOT_INO)
            return true;
        char *slash = strrchr(path, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
}

/* Asking the door itself is quicker than reading the table of mounts, which can be long. */
int mount_open_ctl(const char *root, dev_t device)
{
    char path[PATH_MAX + sizeof CTL_PATH];
    snprintf(path, sizeof path, "%s" CTL_PATH, root);
    int ctl = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (ctl < 0)
        return errno == ENOENT || errno == ENOTDIR ? -EMEDIUMTYPE : -errno;
    struct stat st;
    if (fstat(ctl, &st) == 0 && st.st_dev == device && st.st_ino >> CONTROL_INO_SHIFT)
        return ctl;
    close(ctl);
    return -EMEDIUMTYPE;
}

static int add_mount(struct buf *mounts, const char *real_path, dev_t device)
{
    struct mount mount = {.root = strdup(real_path), .device = device};
    if (!mount.root)
        return -ENOMEM;
    mount.ctl = cut_to_root(mount.root, device) ? mount_open_ctl(mount.root, device) : -EMEDIUMTYPE;
    if (mount.ctl >= 0 && BUF_PUSH(mounts, mount))
        return 0;
    free(mount.root);
    if (mount.ctl < 0)
        return mount.ctl;
    close(mount.ctl);
    return -ENOMEM;
}

static bool holds(const struct mount *mount, const char *real_path, dev_t device)
{
    size_t length = strlen(mount->root);
    return mount->device == device && !strncmp(real_path, mount->root, length) &&
           (!real_path[length] || real_path[length] == '/');
}

static struct place resolve(struct buf *mounts, const char *path)
{
    struct place place = {.real_path = realpath(path, NULL)};
    struct stat st;
    if (!place.real_path || stat(place.real_path, &st) != 0) {
        place.binding.status = -errno;
        return place;
    }
    size_t count = BUF_COUNT(mounts, struct mount);
    while (place.mount < count &&
           !holds(&BUF_ITEMS(mounts, struct mount)[place.mount], place.real_path, st.st_dev))
        place.mount++;
    if (place.mount == count)
        place.binding.status = add_mount(mounts, place.real_path, st.st_dev);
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

/* One system call, where realpath() makes one for each part of the path. False if it cannot tell.
 */
static bool locate_plain_file(struct locator *locator, const char *path, struct place *place)
{
    struct stat st;
    if (lstat(path, &st) != 0 ||
        !(S_ISREG(st.st_mode) || (locator->keeps_links && S_ISLNK(st.st_mode))))
        return false;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const struct place *directory = enter(locator, path, (size_t)(name - path));
    if (directory->binding.status)
        return false;
    const struct mount *mount = &BUF_ITEMS(&locator->mounts, struct mount)[directory->mount];
    char *real_path;
    if (mount->device != st.st_dev || asprintf(&real_path, "%s/%s", directory->real_path, name) < 0)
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
