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

static struct inode *top_of(struct fs *fs, const struct caller *caller)
{
    return caller->folder ? fs_inode(fs, caller->folder) : fs->root;
}

/* Skips slashes and "." components. */
static const char *next_name(const char *path)
{
    while (*path == '/' || (*path == '.' && (path[1] == '/' || !path[1])))
        path++;
    return path;
}

/*
 * Returns the rest of an absolute path that starts with the components of `mount_path`, or NULL.
 * Only names are compared, since the daemon must not look at the host's files for a caller.
 */
static const char *below_mount(const char *path, const char *mount_path)
{
    while (*(mount_path = next_name(mount_path))) {
        size_t length = strcspn(mount_path, "/");
        path = next_name(path);
        if (strcspn(path, "/") != length || memcmp(path, mount_path, length) != 0)
            return NULL;
        path += length;
        mount_path += length;
    }
    return path;
}

/* Moves `*at` along the path. It recurses through path_follow(), at most MAX_SYMLINKS deep. */
static int resolve(struct resolver *resolver, struct inode **at, const char *path, bool follow_last)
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
        int status = step(resolver->fs, resolver->caller, at, name);
        if (!status && S_ISLNK((*at)->type) && (*path || follow_last))
            status = path_follow(resolver, dir, at);
        if (status)
            return status;
        if (*path && !S_ISDIR((*at)->type))
            return -ENOTDIR;
    }
    return 0;
}

int path_follow(struct resolver *resolver, struct inode *dir, struct inode **at)
{
    const char *target = (*at)->target;
    if (*target == '/') {
        if (!resolver->mount_path)
            return resolver->absolute_error;
        if (!(target = below_mount(target, resolver->mount_path)))
            return -EXDEV;
        dir = top_of(resolver->fs, resolver->caller);
    }
    *at = dir;
    return ++resolver->links > MAX_SYMLINKS ? -ELOOP : resolve(resolver, at, target, true);
}

int path_resolve_with(struct resolver *resolver, const char *path, bool follow_last,
                      struct inode **out)
{
    *out = top_of(resolver->fs, resolver->caller);
    return *out && *path ? resolve(resolver, out, path, follow_last) : -ENOENT;
}

int path_resolve(struct fs *fs, const struct caller *caller, const char *path, struct inode **out)
{
    struct resolver resolver = {fs, caller, .absolute_error = -EXDEV};
    return path_resolve_with(&resolver, path, true, out);
}
