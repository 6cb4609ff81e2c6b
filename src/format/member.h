/* A member is one entry of an archive, in a form that is the same for every archive format. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

#define MEMBER_ACCESS_ACL "system.posix_acl_access"
#define MEMBER_DEFAULT_ACL "system.posix_acl_default"

#define MEMBER_OWNER_BYTES 64

/* A range of a file whose bytes the archive stores. What no run covers is a hole. */
struct member_run {
    uint64_t offset, length;
};

/* All zeros is an empty member. */
struct member {
    struct buf name;
    struct buf link; /* a symlink's target or, for a hard link, the name of the earlier member */
    bool hard_link;
    mode_t mode;    /* with the file type bits */
    bool has_mode;  /* if false, the permissions are only a default, to which the umask applies */
    bool has_owner; /* if false, the file belongs to whoever extracts it */
    bool lost_acl;  /* an ACL was left out, because it names a user or group unknown on this host */
    uid_t uid;
    gid_t gid;
    /* The owners' names, only for listings: empty if unknown, and cut short if too long. */
    char user[MEMBER_OWNER_BYTES], group[MEMBER_OWNER_BYTES];
    struct timespec atime, mtime; /* UTIME_OMIT if unknown */
    dev_t rdev;
    uint64_t size; /* of a regular file, holes included */
    /* Of struct member_run: in rising order, disjoint, none empty, all within `size`. */
    struct buf runs;
    /* See member_next_xattr(); ACLs are among them, in the kernel's binary form. */
    struct buf xattrs;
};

/* Empties the member for the next entry, and keeps its buffers. */
void member_reset(struct member *member);
void member_free(struct member *member);

/* Whether an allocation has failed. */
bool member_failed(const struct member *member);

/* Copies everything but `runs`. Fails with -ENOMEM. Call member_free() on the copy either way. */
int member_copy(struct member *copy, const struct member *member);

static inline bool member_has_body(const struct member *member)
{
    return S_ISREG(member->mode) && !member->hard_link;
}

struct member_xattr {
    const char *name;
    const void *value;
    size_t size;
};

void member_add_xattr(struct member *member, struct member_xattr xattr);

/* Iterates over the xattrs. Start with `*cursor` at 0. Returns false after the last. */
bool member_next_xattr(const struct member *member, size_t *cursor, struct member_xattr *xattr);

/*
 * Parses an ACL such as "user::rw-,user:bob:r--:1000,...", and adds it as `xattr`, which is
 * MEMBER_ACCESS_ACL or MEMBER_DEFAULT_ACL. Fails with -EINVAL for bad text, with -ENOMEM, or with
 * -ENOTSUP if an entry has no numeric ID and its name is unknown or `look_up` is false.
 */
int member_add_acl(struct member *member, const char *xattr, const char *text, bool look_up);

/* The permissions that an ACL gives the file's owning group, as the group bits of a mode. */
mode_t member_acl_group_rights(struct member_xattr acl);
