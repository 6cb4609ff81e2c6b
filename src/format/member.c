#include "format/member.h"

#include <errno.h>
#include <string.h>

void member_reset(struct member *member)
{
    *member = (struct member){
        .name = member->name,
        .link = member->link,
        .runs = member->runs,
        .xattrs = member->xattrs,
        .atime.tv_nsec = UTIME_OMIT,
        .mtime.tv_nsec = UTIME_OMIT,
    };
    buf_truncate(&member->name, 0);
    buf_truncate(&member->link, 0);
    buf_truncate(&member->runs, 0);
    buf_truncate(&member->xattrs, 0);
}

void member_free(struct member *member)
{
    buf_free(&member->name);
    buf_free(&member->link);
    buf_free(&member->runs);
    buf_free(&member->xattrs);
}

bool member_failed(const struct member *member)
{
    return member->name.failed || member->link.failed || member->runs.failed ||
           member->xattrs.failed;
}

static struct buf copy_of(const struct buf *buf)
{
    struct buf copy = {0};
    if (buf->length)
        buf_add(&copy, buf->data, buf->length);
    return copy;
}

int member_copy(struct member *copy, const struct member *member)
{
    *copy = *member;
    copy->name = copy_of(&member->name);
    copy->link = copy_of(&member->link);
    copy->xattrs = copy_of(&member->xattrs);
    copy->runs = (struct buf){0};
    return member_failed(copy) ? -ENOMEM : 0;
}

void member_add_xattr(struct member *member, struct member_xattr xattr)
{
    BUF_PUSH(&member->xattrs, xattr.size);
    buf_add(&member->xattrs, xattr.name, strlen(xattr.name) + 1);
    if (xattr.size)
        buf_add(&member->xattrs, xattr.value, xattr.size);
}

bool member_next_xattr(const struct member *member, size_t *cursor, struct member_xattr *xattr)
{
    if (member->xattrs.failed || *cursor >= member->xattrs.length)
        return false;
    const char *at = member->xattrs.data + *cursor;
    memcpy(&xattr->size, at, sizeof xattr->size);
    xattr->name = at + sizeof xattr->size;
    size_t name_size = strlen(xattr->name) + 1;
    xattr->value = xattr->name + name_size;
    *cursor += sizeof xattr->size + name_size + xattr->size;
    return true;
}
