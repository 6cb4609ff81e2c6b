#include "fs/as_caller.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fs/backing/backing.h"
#include "fs/names.h"

void fs_set_notifier(struct fs *fs, struct fs_notifier notifier)
{
    pthread_rwlock_wrlock(&fs->notifier_lock);
    fs->notifier = notifier;
    pthread_rwlock_unlock(&fs->notifier_lock);
}

void fs_notify(struct fs *fs, struct inode *inode, const char *name)
{
    pthread_rwlock_rdlock(&fs->notifier_lock);
    if (fs->notifier.changed && !inode->backed) /* of which the kernel caches nothing */
        fs->notifier.changed(fs->notifier.context, inode->ino, name);
    pthread_rwlock_unlock(&fs->notifier_lock);
}

int fs_resolve_as(struct fs *fs, const struct caller *caller, const char *path, struct inode **out)
{
    struct resolver resolver = {fs, caller, .absolute_error = -EXDEV};
    path_begin(&resolver);
    int status = path_resolve_with(&resolver, path, true, out);
    if (!status)
        fs_hold(*out);
    path_end(&resolver);
    return status;
}

static uid_t owner_of(struct inode *inode)
{
    struct stat st;
    fs_stat(inode, &st);
    return st.st_uid;
}

/* The caller holds the directory's lock, unless it is backed: then the folder has the last word. */
static int may_name(struct fs *fs, const struct caller *caller, struct inode *dir, const char *name)
{
    int status = names_check(fs, dir, name ? name : "");
    if (status)
        return status;
    if (name && (!*name || strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, "..")))
        return -EISDIR;
    if (fs_read_only(fs))
        return -EROFS;
    if (dir->backed)
        return backing_check(dir, caller, W_OK | X_OK);
    if (!access_allowed(dir, caller, W_OK | X_OK))
        return -EACCES;
    const struct dir_entry *entry = name ? dir_find(&dir->dir, name) : NULL;
    bool guarded = entry && dir->permissions & S_ISVTX && caller->uid && caller->uid != dir->uid;
    return guarded && caller->uid != owner_of(entry->inode) ? -EPERM : 0;
}

int fs_may_name(struct fs *fs, const struct caller *caller, struct inode *dir, const char *name)
{
    if (dir->backed)
        return may_name(fs, caller, dir, name);
    pthread_rwlock_rdlock(&dir->lock);
    int status = may_name(fs, caller, dir, name);
    pthread_rwlock_unlock(&dir->lock);
    return status;
}

/*
 * The caller holds the directory's lock. `*replaced` gets a reference to the file that had the
 * name, if any.
 */
static int place(struct fs *fs, struct inode *inode, struct inode *dir, const char *name,
                 struct inode **replaced)
{
    struct dir_entry *entry = dir_find(&dir->dir, name);
    if (S_ISDIR(inode->type) || (entry && S_ISDIR(entry->inode->type)))
        return -EISDIR;
    if (entry && entry->inode == inode)
        return 0;
    bool last = false;
    int status = entry ? names_count_unlink(fs, dir, entry->inode, &last)
                       : dir_add(&dir->dir, &fs->budget, name, inode);
    if (status)
        return status;
    if (entry) {
        *replaced = entry->inode;
        entry->inode = inode;
        if (!last)
            fs_hold(*replaced);
    }
    pthread_rwlock_wrlock(&inode->lock);
    names_count_link(fs, dir, inode);
    inode->ctime = dir->ctime;
    pthread_rwlock_unlock(&inode->lock);
    return 0;
}

int fs_place_as(struct fs *fs, const struct caller *caller, struct inode *inode, struct inode *dir,
                const char *name)
{
    if (dir->backed) {
        int status = may_name(fs, caller, dir, name);
        return status ? status : backing_place(inode, dir, name, caller);
    }
    struct inode *replaced = NULL;
    inode_begin_change(fs, dir);
    int status = changes_admit(fs);
    if (!status)
        status = may_name(fs, caller, dir, name);
    if (!status)
        status = place(fs, inode, dir, name, &replaced);
    inode_end_change(fs, dir);
    if (!status)
        fs_notify(fs, dir, name);
    if (replaced) {
        fs_notify(fs, replaced, NULL);
        fs_forget(fs, replaced, 1);
    }
    return status;
}
