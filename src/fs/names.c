/* Looking up, making, linking, removing and listing names. */
#include "fs/names.h"

#include <errno.h>
#include <string.h>

#include "fs/backing/backing.h"

int names_check(const struct fs *fs, const struct inode *dir, const char *name)
{
    if (!S_ISDIR(dir->type))
        return -ENOTDIR;
    if (strlen(name) > FS_NAME_MAX)
        return -ENAMETOOLONG;
    if (dir == fs->root && !strcmp(name, FS_CONTROL_NAME))
        return -EPERM;
    return dir->backed || dir->nlink ? 0 : -ENOENT;
}

static int check_new_name(const struct fs *fs, const struct inode *dir, const char *name)
{
    int status = names_check(fs, dir, name);
    return !status && dir_find(&dir->dir, name) ? -EEXIST : status;
}

int fs_lookup(struct fs *fs, struct inode *dir, const char *name, struct inode **out)
{
    if (dir->backed)
        return backing_lookup(dir, name, out);
    pthread_rwlock_rdlock(&dir->lock);
    int status = names_check(fs, dir, name);
    const struct dir_entry *entry = status ? NULL : dir_find(&dir->dir, name);
    if (entry) {
        *out = entry->inode;
        fs_hold(*out);
    }
    pthread_rwlock_unlock(&dir->lock);
    return entry || status ? status : -ENOENT;
}

int names_new_inode(struct fs *fs, const struct inode *dir, const struct caller *caller,
                    struct fs_node node, struct inode **out)
{
    struct inode *inode = inode_create(fs, node.mode);
    if (!inode)
        return -ENOSPC;
    int status = access_inherit(fs, inode, dir, caller, node.mode);
    if (S_ISLNK(node.mode)) {
        size_t size = strlen(node.target) + 1;
        inode->target = budget_alloc(&fs->budget, size);
        if (inode->target)
            memcpy(inode->target, node.target, size);
        else
            status = -ENOSPC;
    } else if (S_ISCHR(node.mode) || S_ISBLK(node.mode)) {
        inode->rdev = node.rdev;
    }
    if (status)
        inode_put(fs, inode);
    else
        *out = inode;
    return status;
}

void names_count_link(struct fs *fs, struct inode *dir, struct inode *inode)
{
    if (inode->nlink++ == 0)
        fs_hold(inode);
    if (S_ISDIR(inode->type)) {
        inode->nlink++;
        inode->dir.parent = dir;
        dir->nlink++;
    } else if (S_ISREG(inode->type)) {
        room_track(fs, inode);
    }
    inode_modified(dir);
}

int names_count_unlink(struct fs *fs, struct inode *dir, struct inode *inode, bool *last)
{
    pthread_rwlock_wrlock(&inode->lock);
    bool refused = S_ISDIR(inode->type) && inode->dir.names.count;
    if (!refused) {
        inode->nlink--;
        if (S_ISDIR(inode->type)) {
            inode->nlink = 0;
            inode->dir.parent = NULL;
            dir->nlink--;
        } else if (S_ISREG(inode->type)) {
            room_track(fs, inode);
        }
        inode_modified(dir);
        inode->ctime = dir->ctime;
        *last = !inode->nlink;
    }
    pthread_rwlock_unlock(&inode->lock);
    return refused ? -ENOTEMPTY : 0;
}

static int make_node(struct fs *fs, struct inode *dir, const char *name,
                     const struct caller *caller, struct fs_node node, struct inode **out)
{
    int status = name ? check_new_name(fs, dir, name) : names_check(fs, dir, "");
    if (!status)
        status = names_new_inode(fs, dir, caller, node, out);
    if (status || !name)
        return status;
    status = dir_add(&dir->dir, &fs->budget, name, *out);
    if (status)
        inode_put(fs, *out);
    else
        names_count_link(fs, dir, *out);
    return status;
}

int fs_make(struct fs *fs, struct inode *dir, const char *name, const struct caller *caller,
            struct fs_node node, struct inode **out)
{
    if (dir->backed)
        return backing_make(dir, name, caller, node, out);
    struct room_search search = {0};
    int status;
    do {
        inode_begin_change(fs, dir);
        status = changes_admit(fs);
        if (!status)
            status = make_node(fs, dir, name, caller, node, out);
        inode_end_change(fs, dir);
    } while (status == -ENOSPC && !(status = room_await(fs, NULL, NULL, &search)));
    return status;
}

int fs_link(struct fs *fs, struct inode *inode, struct inode *dir, const char *name,
            const struct caller *caller)
{
    if (S_ISDIR(inode->type))
        return -EPERM;
    if (dir->backed)
        return backing_link(inode, dir, name, caller);
    inode_begin_change(fs, dir);
    int status = changes_admit(fs);
    if (!status)
        status = check_new_name(fs, dir, name);
    if (!status)
        status = dir_add(&dir->dir, &fs->budget, name, inode);
    if (!status) {
        pthread_rwlock_wrlock(&inode->lock);
        names_count_link(fs, dir, inode);
        inode->ctime = dir->ctime;
        pthread_rwlock_unlock(&inode->lock);
        fs_hold(inode);
    }
    inode_end_change(fs, dir);
    return status;
}

static int remove_name(struct fs *fs, struct inode *dir, const char *name, bool directory,
                       struct inode **nameless)
{
    int status = names_check(fs, dir, name);
    if (status)
        return status;
    struct dir_entry *entry = dir_find(&dir->dir, name);
    if (!entry)
        return -ENOENT;
    if (S_ISDIR(entry->inode->type) != directory)
        return directory ? -ENOTDIR : -EISDIR;
    bool last;
    status = names_count_unlink(fs, dir, entry->inode, &last);
    if (status)
        return status;
    *nameless = last ? entry->inode : NULL;
    dir_remove(&dir->dir, &fs->budget, entry);
    return 0;
}

int fs_remove(struct fs *fs, struct inode *dir, const char *name, const struct caller *caller,
              bool directory)
{
    if (dir->backed)
        return backing_remove(dir, name, caller, directory);
    struct inode *nameless = NULL;
    pthread_rwlock_rdlock(&fs->volume);
    if (directory) /* a rename may be walking up through it */
        pthread_mutex_lock(&fs->renaming);
    pthread_rwlock_wrlock(&dir->lock);
    int status = changes_admit(fs);
    if (!status)
        status = remove_name(fs, dir, name, directory, &nameless);
    pthread_rwlock_unlock(&dir->lock);
    if (directory)
        pthread_mutex_unlock(&fs->renaming);
    if (nameless)
        inode_put(fs, nameless);
    pthread_rwlock_unlock(&fs->volume);
    return status;
}

/*
 * Converts an entry's cookie to the offset that a listing reports, and back. Listings start at the
 * newest entry, so cookies fall; but some programs expect offsets to rise, or to fit in 31 bits.
 */
static uint64_t mirror(uint64_t cookie)
{
    bool within = cookie > DIR_RESERVED_COOKIES && cookie < INT32_MAX - DIR_RESERVED_COOKIES;
    return within ? INT32_MAX - cookie : cookie;
}

static void list_entries(const struct inode *dir, uint64_t cookie,
                         bool (*visit)(const struct fs_entry *, void *), void *context)
{
    if (cookie < 1 && !visit(&(struct fs_entry){".", NULL, dir->ino, S_IFDIR, 1}, context))
        return;
    if (cookie < 2 &&
        !visit(&(struct fs_entry){"..", NULL, dir->dir.parent->ino, S_IFDIR, 2}, context))
        return;
    uint32_t position = dir_position(&dir->dir, mirror(cookie));
    for (const struct dir_entry *at; (at = dir_next(&dir->dir, &position));) {
        struct fs_entry entry = {at->name, at->inode, at->inode->ino, at->inode->type,
                                 mirror(at->cookie)};
        if (!visit(&entry, context))
            return;
    }
}

int fs_list(struct fs *fs, struct inode *dir, uint64_t cookie,
            bool (*visit)(const struct fs_entry *entry, void *context), void *context)
{
    if (!S_ISDIR(dir->type))
        return -ENOTDIR;
    if (dir->backed)
        return backing_list(dir, NULL, cookie, visit, context);
    pthread_rwlock_rdlock(&dir->lock);
    if (dir->nlink)
        list_entries(dir, cookie, visit, context);
    bool due = inode_atime_due(fs, dir);
    pthread_rwlock_unlock(&dir->lock);
    if (due)
        inode_accessed(fs, dir);
    return 0;
}
