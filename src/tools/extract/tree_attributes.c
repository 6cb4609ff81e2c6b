#include "tools/extract/tree_attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>

/* A file's xattr names all fit in one listxattr() result, but bsdtar stores each xattr twice. */
#define MOST_XATTR_NAME_BYTES (2 * XATTR_LIST_MAX)

/*
 * Turns an error into 0 if it only says that the caller or the filesystem cannot set an attribute.
 */
static int optional(const struct tree *tree, int status)
{
    bool denied = status == -EPERM || status == -EACCES || status == -ENOTSUP ||
                  status == -EINVAL || status == -ERANGE || status == -E2BIG;
    return denied && !tree->exact ? 0 : status;
}

static int set_owner(struct tree *tree, void *node, const struct member *member)
{
    int status = tree->target->set_owner(tree->context, node, member->uid, member->gid);
    if (status && !optional(tree, status))
        status = tree->target->set_owner(tree->context, node, (uid_t)-1, member->gid);
    return optional(tree, status);
}

/*
 * Keeps setuid and setgid only if the file got the archive's owner or group. A program must not
 * come to run as someone whom the archive did not name.
 */
static int set_mode(struct tree *tree, void *node, const struct member *member)
{
    struct stat st;
    mode_t mode = member->mode & ALLPERMS;
    if (mode & (S_ISUID | S_ISGID)) {
        int status = tree->target->stat(tree->context, node, &st);
        if (status)
            return status;
        if (!member->has_owner || st.st_uid != member->uid)
            mode &= ~(mode_t)S_ISUID;
        if (!member->has_owner || st.st_gid != member->gid)
            mode &= ~(mode_t)S_ISGID;
    }
    return optional(tree, tree->target->set_mode(tree->context, node, mode));
}

static bool is_acl(struct member_xattr xattr)
{
    return !strcmp(xattr.name, MEMBER_ACCESS_ACL) || !strcmp(xattr.name, MEMBER_DEFAULT_ACL);
}

/*
 * With an ACL, the mode's group bits hold the ACL's mask. If the ACL cannot be set, those bits are
 * narrowed to the group's own entry, so that the group does not gain the mask's rights.
 */
static int set_acl(struct tree *tree, void *node, const struct member *member,
                   struct member_xattr acl)
{
    int status = tree->target->set_xattr(tree->context, node, acl);
    tree->lost_acl |= status && !optional(tree, status);
    if (!status || optional(tree, status) || strcmp(acl.name, MEMBER_ACCESS_ACL) != 0 ||
        !member->has_mode || S_ISLNK(member->mode))
        return optional(tree, status);
    struct member narrowed = *member;
    narrowed.mode &= ~(mode_t)S_IRWXG | member_acl_group_rights(acl);
    return set_mode(tree, node, &narrowed);
}

static int set_xattrs(struct tree *tree, void *node, const struct member *member, bool acls)
{
    int status = 0;
    struct member_xattr xattr;
    for (size_t cursor = 0, names = 0; !status && member_next_xattr(member, &cursor, &xattr);) {
        if (acls != is_acl(xattr))
            continue;
        if ((names += strlen(xattr.name) + 1) > MOST_XATTR_NAME_BYTES)
            return -E2BIG;
        status = acls ? set_acl(tree, node, member, xattr)
                      : optional(tree, tree->target->set_xattr(tree->context, node, xattr));
    }
    return status;
}

/*
 * The order matters: a change of owner clears setuid and capabilities, a mode may forbid setting
 * xattrs, and setting a mode alters an ACL.
 */
int tree_set_attributes(struct tree *tree, void *node, const struct member *member)
{
    struct timespec times[2] = {member->atime, member->mtime};
    tree->lost_acl |= member->lost_acl;
    int status = member->has_owner ? set_owner(tree, node, member) : 0;
    if (!status)
        status = set_xattrs(tree, node, member, false);
    if (!status && member->has_mode && !S_ISLNK(member->mode))
        status = set_mode(tree, node, member);
    if (!status)
        status = set_xattrs(tree, node, member, true);
    return status ? status : optional(tree, tree->target->set_times(tree->context, node, times));
}
