/* One entry of an archive, whatever its format. All zeros is an empty one. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

#define MEMBER_ACCESS_ACL "system.posix_acl_access"
#define MEMBER_DEFAULT_ACL "system.posix_acl_default"

/* Bytes of a file that the archive holds. What no run covers is a hole. */
struct member_run {
    uint64_t offset, length;
};

struct member {
    struct buf name;
    struct buf link; /* a symlink's target, or the name that a hard link shares */
    bool hard_link;
    mode_t mode;    /* with the type */
    bool has_mode;  /* else the permissions are only a default, to which the umask applies */
    bool has_owner; /* else it is the caller's */
    bool lost_acl;  /* it had one that names someone unknown here */
    uid_t uid;
    gid_t gid;
    struct timespec atime, mtime; /* UTIME_OMIT if unknown */
    dev_t rdev;
    uint64_t size;     /* of a regular file, holes included */
    struct buf runs;   /* of struct member_run: rising, apart, none empty, all within `size` */
    struct buf xattrs; /* see member_next_xattr(); ACLs are among them, as the kernel has them */
};

/* Empties it for the next entry, and keeps its memory. */
void member_reset(struct member *member);
void member_free(struct member *member);

/* Whether an allocation has failed. */
bool member_failed(const struct member *member);

/* All but the runs. Fails with -ENOMEM; member_free() is owed either way. */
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

/* Start with `*cursor` at 0. False after the last. */
bool member_next_xattr(const struct member *member, size_t *cursor, struct member_xattr *xattr);

/*
 * Adds one of the two ACLs from its text, such as "user::rw-,user:bob:r--:1000,...". Fails with
 * -EINVAL, or with -ENOTSUP for a name that has no number and is unknown or not to be looked up.
 */
int member_add_acl(struct member *member, const char *xattr, const char *text, bool look_up);

/* What an ACL gives the file's own group, as the group's bits of a mode. */
mode_t member_acl_group_rights(struct member_xattr acl);
