/*
 * These changes do not pass through the kernel, so each makes the checks of its system call itself.
 */
#include "tools/extract/target.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fs/as_caller.h"

static const struct caller *caller_of(const struct extract_target *target)
{
    static const struct caller superuser = {.umask = S_IWGRP | S_IWOTH};
    return target->caller ? target->caller : &superuser;
}

static int may_name(struct extract_target *target, struct inode *dir, const char *name)
{
    return target->caller ? fs_may_name(target->fs, target->caller, dir, name) : 0;
}

static int may_change(struct extract_target *target, struct inode *inode, struct stat *st)
{
    fs_stat(inode, st);
    if (target->caller && fs_read_only(target->fs))
        return -EROFS;
    return caller_of(target)->uid && caller_of(target)->uid != st->st_uid ? -EPERM : 0;
}

/*
 * If `status` is 0, tells the kernel that an entry has changed or, with no `name`, an inode's
 * attributes. A deferred notification is stored as the inode's address and then the name, which is
 * empty for attributes.
 */
static int notify(struct extract_target *target, struct inode *inode, const char *name, int status)
{
    if (status || !target->caller)
        return status;
    size_t name_size = name ? strlen(name) + 1 : 1;
    char *record =
        target->defers ? buf_extend(&target->notifications, sizeof(void *) + name_size) : NULL;
    if (record) {
        fs_hold(inode);
        memcpy(record, &inode, sizeof(void *));
        memcpy(record + sizeof(void *), name ? name : "", name_size);
    } else {
        fs_notify(target->fs, inode, name);
    }
    return 0;
}

void extract_target_notify(struct extract_target *target)
{
    for (size_t at = 0; at < target->notifications.length;) {
        const char *record = target->notifications.data + at, *name = record + sizeof(void *);
        struct inode *inode;
        memcpy(&inode, record, sizeof(void *));
        fs_notify(target->fs, inode, *name ? name : NULL);
        fs_forget(target->fs, inode, 1);
        at += sizeof(void *) + strlen(name) + 1;
    }
    buf_free(&target->notifications);
}

/* Notifies of new attributes, unless the inode has no name yet and so is unknown to the kernel. */
static int notify_change(struct extract_target *target, struct inode *inode, const struct stat *st,
                         int status)
{
    return st->st_nlink ? notify(target, inode, NULL, status) : status;
}

static int lookup(void *context, void *dir, const char *name, void **node)
{
    struct extract_target *target = context;
    if (!fs_may(dir, caller_of(target), X_OK))
        return -EACCES;
    return fs_lookup(target->fs, dir, name, (struct inode **)node);
}

static void release(void *context, void *node)
{
    struct extract_target *target = context;
    struct inode *inode = node;
    if (S_ISREG(fs_type(inode)))
        fs_close(target->fs, inode, true);
    fs_forget(target->fs, inode, 1);
}

/*
 * Opens a regular file. The filesystem would take a nameless file that is not open for a deleted
 * one, whose space is about to be freed.
 */
static int hold_open(struct extract_target *target, void **node, int status)
{
    if (!status && S_ISREG(fs_type(*node)))
        fs_open(target->fs, *node);
    return status;
}

static int open_node(void *context, void *dir, const char *name, void **node)
{
    return hold_open(context, node, lookup(context, dir, name, node));
}

static int make(void *context, void *dir, const char *name, mode_t mode,
                const struct member *member, void **node)
{
    struct extract_target *target = context;
    const struct caller *caller = caller_of(target);
    struct fs_node wanted = {mode, member->rdev, .target = buf_string(&member->link)};
    int status = may_name(target, dir, name);
    if (status || ((S_ISCHR(mode) || S_ISBLK(mode)) && caller->uid))
        return status ? status : -EPERM;
    status = fs_make(target->fs, dir, S_ISDIR(mode) ? name : NULL, caller, wanted,
                     (struct inode **)node);
    if (S_ISDIR(mode))
        return notify(target, dir, name, status);
    struct stat st = {.st_size = (off_t)member->size};
    if (!hold_open(target, node, status) && S_ISREG(mode) && member->size &&
        (status = fs_setattr(target->fs, *node, caller, FS_SET_SIZE, &st)))
        release(target, *node);
    return status;
}

static int link_unchecked(struct fs *fs, struct inode *inode, struct inode *dir, const char *name)
{
    int status = fs_link(fs, inode, dir, name, NULL);
    if (status == -EEXIST && !(status = fs_remove(fs, dir, name, NULL, false)))
        status = fs_link(fs, inode, dir, name, NULL);
    if (!status)
        fs_forget(fs, inode, 1);
    return status;
}

static int place(void *context, void *node, void *dir, const char *name)
{
    struct extract_target *target = context;
    struct stat st;
    int status = may_change(target, node, &st); /* stricter than protected_hardlinks */
    if (!status && S_ISDIR(st.st_mode))
        status = -EPERM;
    bool sound = target->drained && !device_poison_epoch(store_device(fs_store(target->fs)));
    if (!status && S_ISREG(st.st_mode) && !st.st_nlink && st.st_size && !sound)
        status = fs_confirm(target->fs, node);
    if (!status)
        status = target->caller ? fs_place_as(target->fs, target->caller, node, dir, name)
                                : link_unchecked(target->fs, node, dir, name);
    return notify_change(target, node, &st, status);
}

static int remove_name(void *context, void *dir, const char *name, bool directory)
{
    struct extract_target *target = context;
    struct inode *old;
    int status = may_name(target, dir, name);
    if (status || (status = fs_lookup(target->fs, dir, name, &old)))
        return status;
    status = notify(target, dir, name, fs_remove(target->fs, dir, name, target->caller, directory));
    notify(target, old, NULL, status);
    fs_forget(target->fs, old, 1);
    return status;
}

static int stat_node(void *context, void *node, struct stat *st)
{
    (void)context;
    fs_stat(node, st);
    return 0;
}

static int set_fields(struct extract_target *target, struct inode *inode, unsigned fields,
                      struct stat *st)
{
    return notify_change(target, inode, st,
                         fs_setattr(target->fs, inode, caller_of(target), fields, st));
}

static bool may_give_group(const struct caller *caller, gid_t gid)
{
    return !caller->uid || caller_in_group(caller, gid);
}

static int set_owner(void *context, void *node, uid_t uid, gid_t gid)
{
    const struct caller *caller = caller_of(context);
    struct stat st;
    int status = may_change(context, node, &st);
    uid = uid == (uid_t)-1 ? st.st_uid : uid;
    gid = gid == (gid_t)-1 ? st.st_gid : gid;
    if (status || (uid == st.st_uid && gid == st.st_gid))
        return status;
    if ((caller->uid && uid != st.st_uid) || (gid != st.st_gid && !may_give_group(caller, gid)))
        return -EPERM;
    st.st_uid = uid;
    st.st_gid = gid;
    return set_fields(context, node, FS_SET_UID | FS_SET_GID, &st);
}

static int set_mode(void *context, void *node, mode_t mode)
{
    struct stat st;
    int status = may_change(context, node, &st);
    st.st_mode = may_give_group(caller_of(context), st.st_gid) ? mode : mode & ~(mode_t)S_ISGID;
    return status ? status : set_fields(context, node, FS_SET_MODE, &st);
}

static int set_xattr(void *context, void *node, struct member_xattr xattr)
{
    struct extract_target *target = context;
    const struct caller *caller = caller_of(target);
    struct stat st;
    int status = may_change(target, node, &st);
    bool allowed = !strncmp(xattr.name, "user.", 5)     ? S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)
                   : !strncmp(xattr.name, "system.", 7) ? !S_ISLNK(st.st_mode)
                                                        : !caller->uid;
    if (status || !allowed || strlen(xattr.name) > FS_NAME_MAX)
        return status ? status : allowed ? -ERANGE : -EPERM;
    status = fs_setxattr(target->fs, node, caller, xattr.name, xattr.value, xattr.size, 0);
    return notify_change(target, node, &st, status);
}

static int set_times(void *context, void *node, const struct timespec times[2])
{
    struct stat st;
    int status = may_change(context, node, &st);
    st.st_atim = times[0];
    st.st_mtim = times[1];
    unsigned fields = (times[0].tv_nsec == UTIME_OMIT ? 0 : FS_SET_ATIME) |
                      (times[1].tv_nsec == UTIME_OMIT ? 0 : FS_SET_MTIME);
    return status ? status : set_fields(context, node, fields, &st);
}

struct tree extract_target_tree(struct extract_target *target, struct inode *dir,
                                struct error *error)
{
    static const struct tree_target volume = {open_node, make,      place,    remove_name,
                                              stat_node, set_owner, set_mode, set_xattr,
                                              set_times, release};
    return (struct tree){.target = &volume,
                         .context = target,
                         .root = dir,
                         .exact = !target->caller,
                         .error = error};
}
