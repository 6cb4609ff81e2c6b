/*
 * Renaming. Every step that can fail comes before the first visible change, so nothing needs
 * undoing.
 */
#include <errno.h>
#include <stdio.h>

#include "fs/backing/backing.h"
#include "fs/names.h"

struct side {
    struct inode *dir;
    const char *name;
    struct dir_entry *entry;
};

/* Whether `dir` is `ancestor` or lies below it. The caller holds fs->renaming. */
static bool contains(const struct inode *ancestor, const struct inode *dir)
{
    while (dir && dir != ancestor && dir != dir->dir.parent)
        dir = dir->dir.parent;
    return dir == ancestor;
}

static int check_rename(struct side from, struct side to, unsigned flags)
{
    if (!from.entry || (flags & RENAME_EXCHANGE && !to.entry))
        return -ENOENT;
    if (flags & RENAME_NOREPLACE && to.entry)
        return -EEXIST;
    bool moves = from.dir != to.dir; /* else there is no need to climb the tree */
    if (moves && contains(from.entry->inode, to.dir))
        return -EINVAL;
    if (!to.entry)
        return 0;
    if (moves && contains(to.entry->inode, from.dir))
        return flags & RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;
    if (!(flags & RENAME_EXCHANGE) &&
        S_ISDIR(from.entry->inode->type) != S_ISDIR(to.entry->inode->type))
        return S_ISDIR(to.entry->inode->type) ? -EISDIR : -ENOTDIR;
    return 0;
}

/*
 * Updates times, link counts and the parent after the inode's name has moved from `from` to `to`.
 */
static void count_move(struct inode *inode, struct inode *from, struct inode *to)
{
    inode_modified(from);
    to->mtime = to->ctime = from->ctime;
    pthread_rwlock_wrlock(&inode->lock);
    inode->ctime = from->ctime;
    if (S_ISDIR(inode->type)) {
        inode->dir.parent = to;
        from->nlink--;
        to->nlink++;
    }
    pthread_rwlock_unlock(&inode->lock);
}

static void exchange(struct side from, struct side to)
{
    struct inode *moved = from.entry->inode;
    from.entry->inode = to.entry->inode;
    to.entry->inode = moved;
    count_move(to.entry->inode, from.dir, to.dir);
    count_move(from.entry->inode, to.dir, from.dir);
}

/* Inodes on which the rename must call inode_put() once it has released its locks. */
struct leftovers {
    struct inode *replaced;
    struct inode *whiteout;
};

static int move(struct fs *fs, struct side from, struct side to, struct leftovers *leftovers)
{
    struct inode *moved = from.entry->inode;
    bool last = false;
    int status = to.entry ? names_count_unlink(fs, to.dir, to.entry->inode, &last)
                          : dir_add(&to.dir->dir, &fs->budget, to.name, moved);
    if (status)
        return status;
    if (to.entry) {
        leftovers->replaced = last ? to.entry->inode : NULL;
        to.entry->inode = moved;
    }
    if (leftovers->whiteout) {
        from.entry->inode = leftovers->whiteout;
        names_count_link(fs, from.dir, leftovers->whiteout);
    } else {
        dir_remove(&from.dir->dir, &fs->budget, from.entry);
    }
    count_move(moved, from.dir, to.dir);
    return 0;
}

static int rename_locked(struct fs *fs, struct side from, struct side to,
                         const struct caller *caller, unsigned flags, struct leftovers *leftovers)
{
    int status = changes_admit(fs);
    if (!status)
        status = names_check(fs, from.dir, from.name);
    if (!status)
        status = names_check(fs, to.dir, to.name);
    if (status)
        return status;
    from.entry = dir_find(&from.dir->dir, from.name);
    to.entry = dir_find(&to.dir->dir, to.name);
    status = check_rename(from, to, flags);
    if (status || (to.entry && to.entry->inode == from.entry->inode))
        return status;
    if (flags & RENAME_EXCHANGE) {
        exchange(from, to);
        return 0;
    }
    if (flags & RENAME_WHITEOUT)
        status = names_new_inode(fs, from.dir, caller, (struct fs_node){.mode = S_IFCHR},
                                 &leftovers->whiteout);
    return status ? status : move(fs, from, to, leftovers);
}

int fs_rename(struct fs *fs, struct inode *from_dir, const char *from_name, struct inode *to_dir,
              const char *to_name, const struct caller *caller, unsigned flags)
{
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT) ||
        (flags & RENAME_EXCHANGE && flags != RENAME_EXCHANGE))
        return -EINVAL;
    if (!S_ISDIR(from_dir->type) || !S_ISDIR(to_dir->type))
        return -ENOTDIR;
    if (from_dir->backed)
        return backing_rename(from_dir, from_name, to_dir, to_name, caller, flags);
    pthread_rwlock_rdlock(&fs->volume);
    pthread_mutex_lock(&fs->renaming);
    struct inode *first = contains(to_dir, from_dir) ? to_dir : from_dir;
    struct inode *second = first == to_dir ? from_dir : to_dir;
    pthread_rwlock_wrlock(&first->lock);
    if (second != first)
        pthread_rwlock_wrlock(&second->lock);

    struct leftovers leftovers = {0};
    int status = rename_locked(fs, (struct side){from_dir, from_name, NULL},
                               (struct side){to_dir, to_name, NULL}, caller, flags, &leftovers);

    if (second != first)
        pthread_rwlock_unlock(&second->lock);
    pthread_rwlock_unlock(&first->lock);
    pthread_mutex_unlock(&fs->renaming);
    if (leftovers.replaced)
        inode_put(fs, leftovers.replaced);
    if (leftovers.whiteout)
        inode_put(fs, leftovers.whiteout);
    pthread_rwlock_unlock(&fs->volume);
    return status;
}
