/* Following a path for a caller, with fs->volume held exclusively. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fs/internal.h"

#define MAX_SYMLINKS 40

static int step(struct fs *fs, const struct caller *caller, struct inode **at, const char *name)
{
    struct inode *dir = *at;
    if (!S_ISDIR(dir->type))
        return -ENOTDIR;
    if (!access_allowed(dir, caller, X_OK))
        return -EACCES;
    if (!strcmp(name, "."))
        return 0;
    if (!strcmp(name, "..")) {
        *at = dir->dir.parent;
        return dir == fs->root || dir->ino == caller->folder ? -EXDEV : 0;
    }
    if (dir == fs->root && !strcmp(name, FS_CONTROL_NAME))
        return -EPERM;
    const struct dir_entry *entry = dir_find(&dir->dir, name);
    if (!entry)
        return -ENOENT;
    *at = entry->inode;
    return 0;
}

/* Moves `*at` along the path. It recurses once for each symlink, of which `*links` are allowed. */
static int resolve(struct fs *fs, const struct caller *caller, struct inode **at, const char *path,
                   int *links, bool follow_last)
{
    while (*(path += strspn(path, "/"))) {
        char name[FS_NAME_MAX + 1];
        size_t length = strcspn(path, "/");
        if (length > FS_NAME_MAX)
            return -ENAMETOOLONG;
        memcpy(name, path, length);
        name[length] = '\0';
        path += length;

        struct inode *dir = *at;
        int status = step(fs, caller, at, name);
        if (!status && S_ISLNK((*at)->type) && (*path || follow_last)) {
            const char *target = (*at)->target;
            *at = dir;
            /* Where an absolute link leads depends on the caller's mounts, which are not ours. */
            status = *target == '/' ? -EXDEV
                     : --*links < 0 ? -ELOOP
                                    : resolve(fs, caller, at, target, links, true);
        }
        if (status)
            return status;
        if (*path && !S_ISDIR((*at)->type))
            return -ENOTDIR;
    }
    return 0;
}

static int resolve_from_top(struct fs *fs, const struct caller *caller, const char *path,
                            struct inode **out, bool follow_last)
{
    int links = MAX_SYMLINKS;
    *out = caller->folder ? fs_inode(fs, caller->folder) : fs->root;
    return *out && *path ? resolve(fs, caller, out, path, &links, follow_last) : -ENOENT;
}

int path_resolve(struct fs *fs, const struct caller *caller, const char *path, struct inode **out)
{
    return resolve_from_top(fs, caller, path, out, true);
}

int path_resolve_link(struct fs *fs, const struct caller *caller, const char *path,
                      struct inode **out)
{
    return resolve_from_top(fs, caller, path, out, false);
}
