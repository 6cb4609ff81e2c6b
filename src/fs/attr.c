/* Reading and setting an inode's attributes. */
#include <errno.h>
#include <string.h>

#include "fs/backing/backing.h"

#define DIRENT_BYTES 20 /* what tmpfs reports */

static void fill_stat(const struct inode *inode, struct stat *st)
{
    *st = (struct stat){
        .st_ino = inode->ino,
        .st_mode = inode->type | inode->permissions,
        .st_nlink = inode->nlink,
        .st_uid = inode->uid,
        .st_gid = inode->gid,
        .st_blksize = STORE_BLOCK_BYTES,
        .st_atim = inode->atime,
        .st_mtim = inode->mtime,
        .st_ctim = inode->ctime,
    };
    if (S_ISREG(inode->type)) {
        st->st_size = (off_t)inode->file.size;
        st->st_blocks = (blkcnt_t)(inode->file.blocks * (STORE_BLOCK_BYTES / 512));
        st->st_blksize = STAGING_BYTES; /* programs size their buffers by this */
    } else if (S_ISDIR(inode->type)) {
        st->st_size = ((off_t)inode->dir.names.count + 2) * DIRENT_BYTES;
    } else if (S_ISLNK(inode->type)) {
        st->st_size = (off_t)strlen(inode->target);
    } else {
        st->st_rdev = inode->rdev;
    }
}

void fs_stat(struct inode *inode, struct stat *st)
{
    if (inode->backed) {
        backing_stat(inode, st);
        return;
    }
    pthread_rwlock_rdlock(&inode->lock);
    fill_stat(inode, st);
    pthread_rwlock_unlock(&inode->lock);
}

bool fs_privileged(struct inode *inode)
{
    if (inode->backed) { /* the folder removes a file's capabilities by itself */
        struct stat st;
        backing_stat(inode, &st);
        return st.st_mode & (S_ISUID | S_ISGID);
    }
    pthread_rwlock_rdlock(&inode->lock);
    bool privileged =
        inode->permissions & (S_ISUID | S_ISGID) || xattr_find(inode, XATTR_CAPABILITY);
    pthread_rwlock_unlock(&inode->lock);
    return privileged;
}

static void drop_setid(struct inode *inode, const struct caller *caller)
{
    inode->permissions &= (uint16_t)~S_ISUID;
    if (inode->permissions & S_IXGRP || !access_keeps_setgid(inode, caller))
        inode->permissions &= (uint16_t)~S_ISGID;
}

static int set_fields(struct fs *fs, struct inode *inode, const struct caller *caller,
                      unsigned fields, const struct stat *st)
{
    struct timespec now = inode_now();
    if (fields & FS_SET_UID && S_ISREG(inode->type) && st->st_uid != inode->uid) {
        inode->file.other_writers = access_other_writers(inode);
        int status = store_set_owner(fs->store, &inode->file, st->st_uid);
        if (status)
            return status;
    }
    if (fields & FS_SET_SIZE) {
        if (!S_ISREG(inode->type))
            return S_ISDIR(inode->type) ? -EISDIR : -EINVAL;
        int status = file_truncate(fs, inode, (uint64_t)st->st_size);
        if (status)
            return status;
        inode->mtime = now;
    }
    if (fields & FS_CLEAR_SETID && !S_ISDIR(inode->type))
        drop_setid(inode, caller);
    if (fields & (FS_CLEAR_CAPABILITY | FS_SET_SIZE) && !S_ISDIR(inode->type))
        xattr_remove(fs, inode, XATTR_CAPABILITY);
    if (fields & FS_SET_UID)
        inode->uid = st->st_uid;
    if (fields & FS_SET_GID)
        inode->gid = st->st_gid;
    if (fields & FS_SET_MODE)
        access_set_mode(inode, st->st_mode);
    if (fields & FS_SET_ATIME)
        inode->atime = st->st_atim.tv_nsec == UTIME_NOW ? now : st->st_atim;
    if (fields & FS_SET_MTIME)
        inode->mtime = st->st_mtim.tv_nsec == UTIME_NOW ? now : st->st_mtim;
    if (fields & FS_SET_MTIME && S_ISREG(inode->type))
        inode->mtime_chosen = st->st_mtim.tv_nsec != UTIME_NOW;
    inode->ctime = now;
    return 0;
}

int fs_setattr(struct fs *fs, struct inode *inode, const struct caller *caller, unsigned fields,
               struct stat *st)
{
    if (inode->backed)
        return backing_setattr(inode, caller, fields, st);
    const struct stat wanted = *st;
    struct room_search search = {0};
    int status;
    do {
        inode_begin_change(fs, inode);
        uint64_t version = S_ISREG(inode->type) ? inode->file.version : 0;
        status = changes_admit(fs);
        if (!status)
            status = set_fields(fs, inode, caller, fields, &wanted);
        /*
         * A chown that made progress resets the limit on reductions: a large file is copied for its
         * new owner only as fast as the copies can be compressed again.
         */
        if (status && fields & FS_SET_UID && S_ISREG(inode->type) && inode->file.version != version)
            search.reductions = 0;
        fill_stat(inode, st);
        inode_end_change(fs, inode);
    } while (status == -ENOSPC && !(status = room_await(fs, inode, NULL, &search)));
    return status;
}

int fs_readlink(struct fs *fs, struct inode *inode, const char **target)
{
    int status = !S_ISLNK(inode->type) ? -EINVAL : inode->backed ? backing_read_link(inode) : 0;
    if (status)
        return status;
    pthread_rwlock_rdlock(&inode->lock);
    bool due = !inode->backed && inode_atime_due(fs, inode);
    pthread_rwlock_unlock(&inode->lock);
    if (due)
        inode_accessed(fs, inode);
    *target = inode->target;
    return 0;
}
