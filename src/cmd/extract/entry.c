#include "cmd/extract/entry.h"

#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* What the access ACL gives the file's own group, as the group's bits of a mode. */
static mode_t group_rights(struct archive_entry *entry)
{
    int type, permissions, tag, id, rights = S_IRWXO;
    const char *name;
    archive_entry_acl_reset(entry, ARCHIVE_ENTRY_ACL_TYPE_ACCESS);
    while (archive_entry_acl_next(entry, ARCHIVE_ENTRY_ACL_TYPE_ACCESS, &type, &permissions, &tag,
                                  &id, &name) == ARCHIVE_OK)
        if (tag == ARCHIVE_ENTRY_ACL_GROUP_OBJ || tag == ARCHIVE_ENTRY_ACL_MASK)
            rights &= permissions;
    return (mode_t)rights << 3;
}

static int add_acl(struct archive_entry *entry, int type, const char *xattr, struct member *member)
{
    if (archive_entry_acl_count(entry, type) <= 0)
        return 0;
    char *text = archive_entry_acl_to_text(entry, NULL, type | ARCHIVE_ENTRY_ACL_STYLE_EXTRA_ID);
    int status = text ? member_add_acl(member, xattr, text, true) : -ENOMEM;
    free(text);
    if (status != -ENOTSUP)
        return status == -EINVAL ? -EBADMSG : status;
    member->lost_acl = true;
    /*
     * The ACL names somebody unknown here, and is left out. The mode's group bits hold its mask, so
     * narrow them, or the group would gain rights.
     */
    if (type == ARCHIVE_ENTRY_ACL_TYPE_ACCESS)
        member->mode &= ~(mode_t)S_IRWXG | group_rights(entry);
    return 0;
}

static int add_xattrs(struct archive_entry *entry, struct member *member)
{
    struct member_xattr xattr;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &xattr.name, &xattr.value, &xattr.size) == ARCHIVE_OK)
        member_add_xattr(member, xattr);
    int status = add_acl(entry, ARCHIVE_ENTRY_ACL_TYPE_ACCESS, MEMBER_ACCESS_ACL, member);
    return status ? status
                  : add_acl(entry, ARCHIVE_ENTRY_ACL_TYPE_DEFAULT, MEMBER_DEFAULT_ACL, member);
}

static void set_attributes(struct archive_entry *entry, int format, struct member *member)
{
    la_int64_t uid = archive_entry_uid(entry), gid = archive_entry_gid(entry);
    member->mode = archive_entry_mode(entry);
    member->has_mode = true;
    member->has_owner = (format == ARCHIVE_FORMAT_TAR || format == ARCHIVE_FORMAT_CPIO) &&
                        (uint64_t)(uid | gid) <= UINT32_MAX;
    member->uid = (uid_t)uid;
    member->gid = (gid_t)gid;
    const char *user = archive_entry_uname(entry), *group = archive_entry_gname(entry);
    snprintf(member->user, sizeof member->user, "%s", user ? user : "");
    snprintf(member->group, sizeof member->group, "%s", group ? group : "");
    member->rdev = archive_entry_rdev(entry);
    member->size = archive_entry_size(entry) > 0 ? (uint64_t)archive_entry_size(entry) : 0;
    if (archive_entry_mtime_is_set(entry))
        member->mtime =
            (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    if (archive_entry_atime_is_set(entry))
        member->atime =
            (struct timespec){archive_entry_atime(entry), archive_entry_atime_nsec(entry)};
}

int entry_to_member(struct archive_entry *entry, int format, struct member *member)
{
    const char *name = archive_entry_pathname(entry), *shared = archive_entry_hardlink(entry);
    if (format == ARCHIVE_FORMAT_CPIO && archive_entry_filetype(entry) == AE_IFDIR)
        shared = NULL; /* libarchive takes a directory that is listed twice for a hard link */
    const char *link = shared ? shared : archive_entry_symlink(entry);
    member_reset(member);
    set_attributes(entry, format, member);
    if (!name)
        return -EBADMSG;
    buf_add_string(&member->name, name);
    if (link)
        buf_add_string(&member->link, link);
    member->hard_link = shared != NULL;
    int status = shared || member->mode & S_IFMT ? add_xattrs(entry, member) : -EBADMSG;
    return member_failed(member) ? -ENOMEM : status;
}
