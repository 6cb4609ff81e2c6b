/* Following a path for a caller. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fs/backing/backing.h"

#define MAX_SYMLINKS 40

void path_begin(struct resolver *resolver)
{
    if (!resolver->fs->backing)
        pthread_rwlock_wrlock(&resolver->fs->volume);
}

void path_release(struct resolver *resolver, size_t length)
{
    for (size_t i = BUF_COUNT(&resolver->held, struct inode *); i * sizeof(struct inode *) > length;
         i--)
        inode_put(resolver->fs, BUF_ITEMS(&resolver->held, struct inode *)[i - 1]);
    buf_truncate(&resolver->held, min_u64(length, resolver->held.length));
}

void path_end(struct resolver *resolver)
{
    path_release(resolver, 0);
    buf_free(&resolver->held);
    if (!resolver->fs->backing)
        pthread_rwlock_unlock(&resolver->fs->volume);
}

/* Takes over a reference. */
static int hold(struct resolver *resolver, struct inode *inode)
{
    if (buf_add(&resolver->held, &inode, sizeof(struct inode *)))
        return 0;
    inode_put(resolver->fs, inode);
    return -ENOMEM;
}

int path_find(struct resolver *resolver, struct inode *dir, const char *name, struct inode **out)
{
    if (dir->backed) {
        int status = backing_lookup(dir, name, out);
        return status ? status : hold(resolver, *out);
    }
    const struct dir_entry *entry = dir_find(&dir->dir, name);
    if (entry)
        *out = entry->inode;
    return entry ? 0 : -ENOENT;
}

int path_check(const struct resolver *resolver, struct inode *inode, int wanted)
{
    if (inode->backed)
        return backing_check(inode, resolver->caller, wanted);
    return access_allowed(inode, resolver->caller, wanted) ? 0 : -EACCES;
}

static int step(struct resolver *resolver, struct inode **at, const char *name)
{
    struct inode *dir = *at;
    if (!S_ISDIR(dir->type))
        return -ENOTDIR;
    int denial = path_check(resolver, dir, X_OK);
    if (denial)
        return denial;
    if (!strcmp(name, "."))
        return 0;
    if (strcmp(name, "..") != 0)
        return dir == resolver->fs->root && !strcmp(name, FS_CONTROL_NAME)
                   ? -EPERM
                   : path_find(resolver, dir, name, at);
    if (dir == resolver->fs->root || dir->ino == resolver->caller->folder)
        return -EXDEV;
    *at = dir->backed ? backing_parent(dir) : dir->dir.parent;
    return dir->backed ? hold(resolver, *at) : 0;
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
        int status = step(resolver, at, name);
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
    int status = (*at)->backed ? backing_read_link(*at) : 0;
    if (status)
        return status;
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
