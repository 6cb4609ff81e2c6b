#include "extractor/entry.h"

#include <archive_entry.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_CP437 3 /* in UTF-8 */

/* Windows writes backslashes, and its old code page unless a name needs more. */
static int add_dos_name(struct buf *out, const char *name)
{
    if (mbstowcs(NULL, name, 0) != (size_t)-1) {
        buf_add_string(out, name);
    } else {
        size_t left = strlen(name), room = left * LONGEST_CP437;
        char *from = (char *)name, *to = buf_extend(out, room);
        iconv_t converter = iconv_open("UTF-8", "CP437");
        if ((intptr_t)converter == -1)
            return -EBADMSG;
        if (to)
            iconv(converter, &from, &left, &to, &room);
        iconv_close(converter);
        buf_truncate(out, to ? out->length - room : 0);
    }
    for (size_t i = 0; i < out->length; i++)
        if (out->data[i] == '\\')
            out->data[i] = '/';
    return 0;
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
    /* It names somebody unknown here. Without it, the group must not gain the rights of its mask.
     */
    if (type == ARCHIVE_ENTRY_ACL_TYPE_ACCESS)
        member->mode &= ~(mode_t)S_IRWXG;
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

static void set_attributes(struct archive_entry *entry, struct entry_origin origin,
                           struct member *member)
{
    la_int64_t uid = archive_entry_uid(entry), gid = archive_entry_gid(entry);
    bool zip = origin.format == ARCHIVE_FORMAT_ZIP;
    member->mode = archive_entry_mode(entry);
    member->has_mode = !origin.from_dos && (!zip || member->mode & ACCESSPERMS);
    if (!member->has_mode) /* Windows keeps only whether a file is read-only */
        member->mode =
            (member->mode & S_IFMT) | (origin.from_dos && !(member->mode & S_IWUSR) ? 0444 : 0666);
    member->has_owner = origin.format == ARCHIVE_FORMAT_TAR && (uint64_t)(uid | gid) <= UINT32_MAX;
    member->uid = (uid_t)uid;
    member->gid = (gid_t)gid;
    member->rdev = archive_entry_rdev(entry);
    member->size = archive_entry_size(entry) > 0 ? (uint64_t)archive_entry_size(entry) : 0;
    if (archive_entry_mtime_is_set(entry))
        member->mtime =
            (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    if (archive_entry_atime_is_set(entry))
        member->atime =
            (struct timespec){archive_entry_atime(entry), archive_entry_atime_nsec(entry)};
}

int entry_to_member(struct archive_entry *entry, struct entry_origin origin, struct member *member)
{
    const char *name = archive_entry_pathname(entry), *shared = archive_entry_hardlink(entry);
    const char *link = shared ? shared : archive_entry_symlink(entry);
    member_reset(member);
    set_attributes(entry, origin, member);
    int status = !name ? -EBADMSG : origin.from_dos ? add_dos_name(&member->name, name) : 0;
    if (status)
        return status;
    if (!origin.from_dos)
        buf_add_string(&member->name, name);
    else if (member->name.length && member->name.data[member->name.length - 1] == '/')
        member->mode = S_IFDIR | ACCESSPERMS;
    if (link)
        buf_add_string(&member->link, link);
    member->hard_link = shared != NULL;
    status = shared || member->mode & S_IFMT ? add_xattrs(entry, member) : -EBADMSG;
    return member_failed(member) ? -ENOMEM : status;
}
