/* Owners, modes and POSIX ACLs. An ACL is kept as the extended attribute that the kernel sends. */
#include <endian.h>
#include <errno.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "fs/backing/backing.h"

#define HEADER_BYTES sizeof(struct posix_acl_xattr_header)
#define ENTRY_BYTES sizeof(struct posix_acl_xattr_entry)
#define MODE_ENTRIES 3 /* an ACL with no more than these says nothing that the mode does not */

struct acl_entry {
    unsigned tag, permissions;
    uint32_t id;
};

static size_t acl_length(size_t size)
{
    return (size - HEADER_BYTES) / ENTRY_BYTES;
}

static struct acl_entry acl_entry(const char *acl, size_t index)
{
    struct posix_acl_xattr_entry raw;
    memcpy(&raw, acl + HEADER_BYTES + index * ENTRY_BYTES, sizeof raw);
    return (struct acl_entry){le16toh(raw.e_tag), le16toh(raw.e_perm), le32toh(raw.e_id)};
}

/* Returns the shift of the mode bits that mirror an ACL entry's permissions, or -1 if none do. */
static int mode_shift(unsigned tag, size_t length)
{
    if (tag == (length > MODE_ENTRIES ? ACL_MASK : ACL_GROUP_OBJ))
        return 3;
    return tag == ACL_USER_OBJ ? 6 : tag == ACL_OTHER ? 0 : -1;
}

static mode_t acl_mode(const char *acl, size_t size)
{
    mode_t mode = 0;
    for (size_t i = 0; i < acl_length(size); i++) {
        struct acl_entry entry = acl_entry(acl, i);
        int shift = mode_shift(entry.tag, acl_length(size));
        if (shift >= 0)
            mode |= (entry.permissions & 7) << shift;
    }
    return mode;
}

void access_set_mode(struct inode *inode, mode_t mode)
{
    inode->permissions = mode & ALLPERMS;
    struct xattr *acl = xattr_find(inode, XATTR_ACCESS_ACL);
    for (size_t i = 0; acl && i < acl_length(acl->size); i++) {
        int shift = mode_shift(acl_entry(xattr_value(acl), i).tag, acl_length(acl->size));
        if (shift < 0)
            continue;
        uint16_t permissions = htole16((uint16_t)(mode >> shift & 7));
        memcpy(xattr_value(acl) + HEADER_BYTES + i * ENTRY_BYTES +
                   offsetof(struct posix_acl_xattr_entry, e_perm),
               &permissions, sizeof permissions);
    }
}

uint32_t access_other_writers(const struct inode *inode)
{
    unsigned rights = inode->permissions & (S_IWGRP | S_IWOTH);
    if (!rights)
        return 0;
    struct xattr *acl = xattr_find(inode, XATTR_ACCESS_ACL);
    uint64_t seed = (uint64_t)inode->gid << 32 | rights;
    return (uint32_t)XXH3_64bits_withSeed(acl ? xattr_value(acl) : "", acl ? acl->size : 0, seed) |
           1;
}

bool access_keeps_setgid(const struct inode *inode, const struct caller *caller)
{
    return caller->uid == 0 || caller_in_group(caller, inode->gid);
}

int access_set_acl(struct fs *fs, struct inode *inode, const struct caller *caller,
                   const char *name, const void *value, size_t size)
{
    /* The kernel has checked the entries themselves. */
    if (size < HEADER_BYTES || (size - HEADER_BYTES) % ENTRY_BYTES)
        return -EINVAL;
    bool is_default = !strcmp(name, XATTR_DEFAULT_ACL);
    if (is_default && !S_ISDIR(inode->type))
        return -EACCES;
    int status = 0;
    if (acl_length(size) > (is_default ? 0 : MODE_ENTRIES))
        status = xattr_store(fs, inode, name, value, size);
    else
        xattr_remove(fs, inode, name);
    if (status || is_default || !acl_length(size))
        return status;
    mode_t kept = S_ISUID | S_ISVTX | (access_keeps_setgid(inode, caller) ? S_ISGID : 0);
    access_set_mode(inode, (inode->permissions & kept) | acl_mode(value, size));
    return 0;
}

int access_inherit(struct fs *fs, struct inode *inode, const struct inode *dir,
                   const struct caller *caller, mode_t mode)
{
    inode->uid = caller->uid;
    if (S_ISREG(inode->type))
        inode->file.owner = caller->uid;
    inode->gid = dir->permissions & S_ISGID ? dir->gid : caller->gid;
    if (S_ISDIR(inode->type))
        mode |= dir->permissions & S_ISGID;
    else if ((mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP) &&
             !access_keeps_setgid(inode, caller))
        mode &= ~(mode_t)S_ISGID;

    struct xattr *acl = xattr_find(dir, XATTR_DEFAULT_ACL);
    int status = 0;
    if (S_ISLNK(inode->type)) {
        mode = ACCESSPERMS;
    } else if (!acl) {
        mode &= ~(caller->umask & ACCESSPERMS);
    } else {
        mode &= acl_mode(xattr_value(acl), acl->size) | ~(mode_t)ACCESSPERMS;
        if (acl_length(acl->size) > MODE_ENTRIES)
            status = xattr_store(fs, inode, XATTR_ACCESS_ACL, xattr_value(acl), acl->size);
        if (!status && S_ISDIR(inode->type))
            status = xattr_store(fs, inode, XATTR_DEFAULT_ACL, xattr_value(acl), acl->size);
    }
    access_set_mode(inode, mode);
    return status;
}

static bool grants(unsigned permissions, int wanted)
{
    return ((unsigned)wanted & ~permissions & 7) == 0;
}

/* For a caller who is not the owner. */
static bool acl_allows(const struct inode *inode, struct xattr *acl, const struct caller *caller,
                       int wanted)
{
    unsigned mask = inode->permissions >> 3;
    bool in_some_group = false;
    for (size_t i = 0; i < acl_length(acl->size); i++) {
        struct acl_entry entry = acl_entry(xattr_value(acl), i);
        if (entry.tag == ACL_USER && entry.id == caller->uid)
            return grants(entry.permissions & mask, wanted);
        if ((entry.tag == ACL_GROUP_OBJ && caller_in_group(caller, inode->gid)) ||
            (entry.tag == ACL_GROUP && caller_in_group(caller, entry.id))) {
            in_some_group = true;
            if (grants(entry.permissions, wanted))
                return grants(mask, wanted);
        }
    }
    return !in_some_group && grants(inode->permissions, wanted);
}

bool access_allowed(const struct inode *inode, const struct caller *caller, int wanted)
{
    if (caller->uid == 0)
        return !(wanted & X_OK) || S_ISDIR(inode->type) || inode->permissions & 0111;
    if (caller->uid == inode->uid)
        return grants(inode->permissions >> 6, wanted);
    /* As in Linux, an ACL whose mask is empty is not consulted. */
    struct xattr *acl = inode->permissions & S_IRWXG ? xattr_find(inode, XATTR_ACCESS_ACL) : NULL;
    if (acl)
        return acl_allows(inode, acl, caller, wanted);
    return grants(inode->permissions >> (caller_in_group(caller, inode->gid) ? 3 : 0), wanted);
}

bool fs_may(struct inode *inode, const struct caller *caller, int wanted)
{
    if (inode->backed)
        return !backing_check(inode, caller, wanted);
    pthread_rwlock_rdlock(&inode->lock);
    bool allowed = access_allowed(inode, caller, wanted);
    pthread_rwlock_unlock(&inode->lock);
    return allowed;
}
