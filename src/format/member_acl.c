/*
 * Converts POSIX ACLs from text to the kernel's binary form. The kernel never sees the ACLs that
 * the daemon sets, so they are validated here.
 */
#include <endian.h>
#include <errno.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "base/le.h"
#include "format/member.h"

#define NO_ID UINT32_MAX

struct entry {
    uint16_t tag, permissions;
    uint32_t id;
    size_t order;
};

static bool parse_id(const char *text, uint32_t *id)
{
    size_t digits = strspn(text, "0123456789");
    uint64_t value = digits && digits <= 10 && !text[digits] ? strtoull(text, NULL, 10) : NO_ID;
    *id = (uint32_t)value;
    return value < NO_ID;
}

static int look_up_id(const char *name, struct entry *entry)
{
    const struct passwd *user = entry->tag == ACL_USER ? getpwnam(name) : NULL;
    const struct group *group = entry->tag == ACL_GROUP ? getgrnam(name) : NULL;
    entry->id = user ? user->pw_uid : group ? group->gr_gid : NO_ID;
    return entry->id == NO_ID ? -ENOTSUP : 0;
}

static uint16_t parse_tag(const char *word, bool named)
{
    static const struct {
        const char *word;
        uint16_t plain, named;
    } tags[] = {{"user", ACL_USER_OBJ, ACL_USER},
                {"group", ACL_GROUP_OBJ, ACL_GROUP},
                {"mask", ACL_MASK, 0},
                {"other", ACL_OTHER, 0}};
    for (size_t i = 0; i < ARRAY_LEN(tags); i++)
        if (!strcmp(word, tags[i].word) || (word[0] == tags[i].word[0] && !word[1]))
            return named ? tags[i].named : tags[i].plain;
    return 0;
}

/* TAG:NAME:PERMISSIONS[:ID] */
static int parse_entry(char *text, bool look_up, struct entry *entry)
{
    text[strcspn(text, "\t#")] = '\0';
    const char *tag = strsep(&text, ":"), *name = strsep(&text, ":");
    const char *permissions = strsep(&text, ":");
    if (!permissions || permissions[strspn(permissions, "rwx-")])
        return -EINVAL;
    *entry = (struct entry){.tag = parse_tag(tag, *name), .id = NO_ID};
    for (const char *at = permissions; *at; at++)
        entry->permissions |= *at == 'r' ? ACL_READ : *at == 'w' ? ACL_WRITE : *at == 'x';
    if (!entry->tag)
        return -EINVAL;
    if (!*name || (text && parse_id(text, &entry->id)) || parse_id(name, &entry->id))
        return 0;
    return look_up ? look_up_id(name, entry) : -ENOTSUP;
}

/* Linux lets an ACL name someone twice, and then the first entry counts. */
static int compare_entries(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    if (x->tag != y->tag)
        return x->tag - y->tag;
    return x->id != y->id ? (x->id > y->id) - (x->id < y->id)
                          : (x->order > y->order) - (x->order < y->order);
}

static int encode(struct entry *entries, size_t count, struct buf *value)
{
    const unsigned needed = ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER;
    struct posix_acl_xattr_header header = {htole32(POSIX_ACL_XATTR_VERSION)};
    unsigned seen = 0;
    for (size_t i = 0; i < count; i++)
        entries[i].order = i;
    qsort(entries, count, sizeof *entries, compare_entries);
    BUF_PUSH(value, header);
    for (size_t i = 0; i < count; i++) {
        if (seen & entries[i].tag & ~(unsigned)(ACL_USER | ACL_GROUP))
            return -EINVAL;
        struct posix_acl_xattr_entry raw = {
            htole16(entries[i].tag), htole16(entries[i].permissions), htole32(entries[i].id)};
        BUF_PUSH(value, raw);
        seen |= entries[i].tag;
    }
    bool unmasked = seen & (ACL_USER | ACL_GROUP) && !(seen & ACL_MASK);
    return (seen & needed) != needed || unmasked ? -EINVAL : value->failed ? -ENOMEM : 0;
}

int member_add_acl(struct member *member, const char *xattr, const char *text, bool look_up)
{
    struct buf entries = {0}, value = {0};
    char *copy = strdup(text), *rest = copy;
    int status = copy ? 0 : -ENOMEM;
    for (char *line; !status && (line = strsep(&rest, ",\n"));) {
        struct entry entry;
        if (*line && !(status = parse_entry(line, look_up, &entry)) && !BUF_PUSH(&entries, entry))
            status = -ENOMEM;
    }
    if (!status && entries.length)
        status =
            encode(BUF_ITEMS(&entries, struct entry), BUF_COUNT(&entries, struct entry), &value);
    if (!status && value.length)
        member_add_xattr(member, (struct member_xattr){xattr, value.data, value.length});
    buf_free(&entries);
    buf_free(&value);
    free(copy);
    return status;
}

mode_t member_acl_group_rights(struct member_xattr acl)
{
    const size_t step = sizeof(struct posix_acl_xattr_entry);
    const char *value = acl.value;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + step <= acl.size; at += step)
        if (le_get(value + at, 2) == ACL_GROUP_OBJ)
            return (mode_t)le_get(value + at + 2, 2) << 3 & S_IRWXG;
    return 0;
}
