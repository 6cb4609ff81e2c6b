/* Each operation checks what the kernel would have checked for the system call. */
#include "tools/extract/target.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "fs/internal.h"

static const struct caller *caller_of(const struct graft *graft)
{
    static const struct caller almighty = {.umask = S_IWGRP | S_IWOTH};
    return graft->caller ? graft->caller : &almighty;
}

static int may_name(struct graft *graft, struct inode *dir, const char *name)
{
    return graft->caller ? act_may_name(graft->fs, graft->caller, dir, name) : 0;
}

static int may_change(struct graft *graft, struct inode *inode, struct stat *st)
{
    fs_stat(inode, st);
    if (graft->caller && fs_read_only(graft->fs))
        return -EROFS;
    return caller_of(graft)->uid && caller_of(graft)->uid != st->st_uid ? -EPERM : 0;
}

/* What waits is an inode's address and then a name, which is empty for its attributes. */
static int announce(struct graft *graft, struct inode *inode, const char *name, int status)
{
    if (status || !graft->caller)
        return status;
    size_t name_size = name ? strlen(name) + 1 : 1;
    char *news = graft->defers ? buf_extend(&graft->unannounced, sizeof(void *) + name_size) : NULL;
    if (news) {
        fs_hold(inode);
        memcpy(news, &inode, sizeof(void *));
        memcpy(news + sizeof(void *), name ? name : "", name_size);
    } else {
        act_announce(graft->fs, inode, name);
    }
    return 0;
}

void graft_announce(struct graft *graft)
{
    for (size_t at = 0; at < graft->unannounced.length;) {
        const char *news = graft->unannounced.data + at, *name = news + sizeof(void *);
        struct inode *inode;
        memcpy(&inode, news, sizeof(void *));
        act_announce(graft->fs, inode, *name ? name : NULL);
        fs_forget(graft->fs, inode, 1);
        at += sizeof(void *) + strlen(name) + 1;
    }
    buf_free(&graft->unannounced);
}

/* The kernel cannot know an inode that has had no name. */
static int announce_change(struct graft *graft, struct inode *inode, const struct stat *st,
                           int status)
{
    return st->st_nlink ? announce(graft, inode, NULL, status) : status;
}

static int lookup(void *context, void *dir, const char *name, void **node)
{
    struct graft *graft = context;
    if (!fs_may(dir, caller_of(graft), X_OK))
        return -EACCES;
    return fs_lookup(graft->fs, dir, name, (struct inode **)node);
}

static void release(void *context, void *node)
{
    struct graft *graft = context;
    struct inode *inode = node;
    if (S_ISREG(inode->type))
        fs_close(graft->fs, inode, true);
    fs_forget(graft->fs, inode, 1);
}

/* A nameless file that is not open would be taken for one whose room is about to come back. */
static int hold_open(struct graft *graft, void **node, int status)
{
    if (!status && S_ISREG(((struct inode *)*node)->type))
        fs_open(graft->fs, *node);
    return status;
}

static int open_node(void *context, void *dir, const char *name, void **node)
{
    return hold_open(context, node, lookup(context, dir, name, node));
}

static int make(void *context, void *dir, const char *name, mode_t mode,
                const struct member *member, void **node)
{
    struct graft *graft = context;
    const struct caller *caller = caller_of(graft);
    struct fs_node wanted = {mode, member->rdev, buf_string(&member->link)};
    int status = may_name(graft, dir, name);
    if (status || ((S_ISCHR(mode) || S_ISBLK(mode)) && caller->uid))
        return status ? status : -EPERM;
    status =
        fs_make(graft->fs, dir, S_ISDIR(mode) ? name : NULL, caller, wanted, (struct inode **)node);
    if (S_ISDIR(mode))
        return announce(graft, dir, name, status);
    struct stat st = {.st_size = (off_t)member->size};
    if (!hold_open(graft, node, status) && S_ISREG(mode) && member->size &&
        (status = fs_setattr(graft->fs, *node, caller, FS_SET_SIZE, &st)))
        release(graft, *node);
    return status;
}

static int link_unchecked(struct fs *fs, struct inode *inode, struct inode *dir, const char *name)
{
    int status = fs_link(fs, inode, dir, name);
    if (status == -EEXIST && !(status = fs_remove(fs, dir, name, false)))
        status = fs_link(fs, inode, dir, name);
    if (!status)
        fs_forget(fs, inode, 1);
    return status;
}

static int place(void *context, void *node, void *dir, const char *name)
{
    struct graft *graft = context;
    struct stat st;
    int status = may_change(graft, node, &st); /* stricter than protected_hardlinks */
    if (!status && S_ISDIR(st.st_mode))
        status = -EPERM;
    bool sound = graft->drained && !device_poison_epoch(store_device(graft->fs->store));
    if (!status && S_ISREG(st.st_mode) && !st.st_nlink && st.st_size && !sound)
        status = fs_confirm(graft->fs, node);
    if (!status)
        status = graft->caller ? act_place(graft->fs, graft->caller, node, dir, name)
                               : link_unchecked(graft->fs, node, dir, name);
    return announce_change(graft, node, &st, status);
}

static int remove_name(void *context, void *dir, const char *name, bool directory)
{
    struct graft *graft = context;
    struct inode *old;
    int status = may_name(graft, dir, name);
    if (status || (status = fs_lookup(graft->fs, dir, name, &old)))
        return status;
    status = announce(graft, dir, name, fs_remove(graft->fs, dir, name, directory));
    announce(graft, old, NULL, status);
    fs_forget(graft->fs, old, 1);
    return status;
}

static int stat_node(void *context, void *node, struct stat *st)
{
    (void)context;
    fs_stat(node, st);
    return 0;
}

static int set_fields(struct graft *graft, struct inode *inode, unsigned fields, struct stat *st)
{
    return announce_change(graft, inode, st,
                           fs_setattr(graft->fs, inode, caller_of(graft), fields, st));
}

static bool may_give_group(const struct caller *caller, gid_t gid)
{
    return !caller->uid || access_in_group(caller, gid);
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
    struct graft *graft = context;
    const struct caller *caller = caller_of(graft);
    struct stat st;
    int status = may_change(graft, node, &st);
    bool allowed = !strncmp(xattr.name, "user.", 5)     ? S_ISREG(st.st_mode) || S_ISDIR(st.st_mode)
                   : !strncmp(xattr.name, "system.", 7) ? !S_ISLNK(st.st_mode)
                                                        : !caller->uid;
    if (status || !allowed || strlen(xattr.name) > FS_NAME_MAX)
        return status ? status : allowed ? -ERANGE : -EPERM;
    status = fs_setxattr(graft->fs, node, caller, xattr.name, xattr.value, xattr.size, 0);
    return announce_change(graft, node, &st, status);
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

struct tree graft_tree(struct graft *graft, struct inode *dir, struct error *error)
{
    static const struct tree_target volume = {open_node, make,      place,    remove_name,
                                              stat_node, set_owner, set_mode, set_xattr,
                                              set_times, release};
    return (struct tree){
        .target = &volume, .context = graft, .root = dir, .exact = !graft->caller, .error = error};
}
