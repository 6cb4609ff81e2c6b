/* Extended attributes. An inode's names must fit in one listing, which keeps its list short. */
#include <errno.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "fs/backing/backing.h"

static bool has_prefix(const char *name, const char *prefix)
{
    return !strncmp(name, prefix, strlen(prefix));
}

static bool is_acl(const char *name)
{
    return !strcmp(name, XATTR_ACCESS_ACL) || !strcmp(name, XATTR_DEFAULT_ACL);
}

static int check_name(const char *name)
{
    static const char *const spaces[] = {"user.", "trusted.", "security."};
    for (size_t i = 0; i < ARRAY_LEN(spaces); i++)
        if (has_prefix(name, spaces[i]))
            return name[strlen(spaces[i])] ? 0 : -EINVAL;
    return is_acl(name) ? 0 : -EOPNOTSUPP;
}

struct xattr *xattr_find(const struct inode *inode, const char *name)
{
    struct xattr *xattr = inode->xattrs;
    while (xattr && strcmp(xattr->bytes, name) != 0)
        xattr = xattr->next;
    return xattr;
}

static void unlink_xattr(struct fs *fs, struct xattr **place)
{
    struct xattr *xattr = *place;
    *place = xattr->next;
    budget_free(&fs->budget, xattr, sizeof *xattr + xattr->name_size + xattr->size);
}

bool xattr_remove(struct fs *fs, struct inode *inode, const char *name)
{
    for (struct xattr **place = &inode->xattrs; *place; place = &(*place)->next) {
        if (!strcmp((*place)->bytes, name)) {
            unlink_xattr(fs, place);
            return true;
        }
    }
    return false;
}

void xattr_remove_all(struct fs *fs, struct inode *inode)
{
    while (inode->xattrs)
        unlink_xattr(fs, &inode->xattrs);
}

int xattr_store(struct fs *fs, struct inode *inode, const char *name, const void *value,
                size_t size)
{
    size_t name_size = strlen(name) + 1, listing = name_size;
    if (size > XATTR_SIZE_MAX)
        return -E2BIG;
    for (const struct xattr *other = inode->xattrs; other; other = other->next)
        listing += strcmp(other->bytes, name) ? other->name_size : 0;
    if (listing > XATTR_LIST_MAX) {
        log_warning_rarely(&fs->next_xattrs_warning,
                           "inode %" PRIu64
                           ": the names of a file's extended attributes may take 64 KiB",
                           inode->ino);
        return -ENOSPC;
    }
    struct xattr *xattr = budget_alloc(&fs->budget, sizeof *xattr + name_size + size);
    if (!xattr)
        return -ENOSPC;
    xattr->size = (uint32_t)size;
    xattr->name_size = (uint32_t)name_size;
    memcpy(xattr->bytes, name, name_size);
    if (size)
        memcpy(xattr_value(xattr), value, size);
    xattr_remove(fs, inode, name);
    xattr->next = inode->xattrs;
    inode->xattrs = xattr;
    return 0;
}

ssize_t fs_getxattr(struct inode *inode, const char *name, void *value, size_t size)
{
    if (inode->backed)
        return backing_getxattr(inode, name, value, size);
    int status = check_name(name);
    if (status)
        return status;
    pthread_rwlock_rdlock(&inode->lock);
    struct xattr *xattr = xattr_find(inode, name);
    ssize_t result = !xattr                       ? -ENODATA
                     : size && size < xattr->size ? -ERANGE
                                                  : (ssize_t)xattr->size;
    if (size && result > 0)
        memcpy(value, xattr_value(xattr), xattr->size);
    pthread_rwlock_unlock(&inode->lock);
    return result;
}

bool xattr_listed(const struct xattr *xattr, const struct caller *caller)
{
    return caller->uid == 0 || !has_prefix(xattr->bytes, "trusted.");
}

ssize_t fs_listxattr(struct inode *inode, const struct caller *caller, char *names, size_t size)
{
    if (inode->backed)
        return backing_listxattr(inode, caller, names, size);
    size_t total = 0;
    pthread_rwlock_rdlock(&inode->lock);
    for (const struct xattr *xattr = inode->xattrs; xattr; xattr = xattr->next) {
        if (!xattr_listed(xattr, caller))
            continue;
        if (total + xattr->name_size <= size)
            memcpy(names + total, xattr->bytes, xattr->name_size);
        total += xattr->name_size;
    }
    pthread_rwlock_unlock(&inode->lock);
    return size && total > size ? -ERANGE : (ssize_t)total;
}

static int set_xattr(struct fs *fs, struct inode *inode, const struct caller *caller,
                     const char *name, const void *value, size_t size, int flags)
{
    if (is_acl(name))
        return access_set_acl(fs, inode, caller, name, value, size);
    bool exists = xattr_find(inode, name);
    if (flags & (exists ? XATTR_CREATE : XATTR_REPLACE))
        return exists ? -EEXIST : -ENODATA;
    return xattr_store(fs, inode, name, value, size);
}

int fs_setxattr(struct fs *fs, struct inode *inode, const struct caller *caller, const char *name,
                const void *value, size_t size, int flags)
{
    if (inode->backed)
        return backing_setxattr(inode, caller, name, value, size, flags);
    int status = check_name(name);
    if (status)
        return status;
    inode_begin_change(fs, inode);
    status = changes_admit(fs);
    if (!status)
        status = set_xattr(fs, inode, caller, name, value, size, flags);
    if (!status)
        inode->ctime = inode_now();
    inode_end_change(fs, inode);
    return status;
}

int fs_removexattr(struct fs *fs, struct inode *inode, const struct caller *caller,
                   const char *name)
{
    if (inode->backed)
        return backing_removexattr(inode, caller, name);
    int status = check_name(name);
    if (status)
        return status;
    inode_begin_change(fs, inode);
    status = changes_admit(fs);
    if (!status && !xattr_remove(fs, inode, name) && !is_acl(name))
        status = -ENODATA;
    if (!status)
        inode->ctime = inode_now();
    inode_end_change(fs, inode);
    return status;
}
