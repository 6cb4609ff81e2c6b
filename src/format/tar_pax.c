#include "format/tar_pax.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NANOSECONDS 1000000000

struct record {
    const char *key, *value;
    size_t size;
};

/*
 * Parses a number of at most `limit`, and moves `*text` past it. False if there is no such number.
 */
static bool take_decimal(const char **text, uint64_t limit, uint64_t *value)
{
    const char *start = *text;
    for (*value = 0; **text >= '0' && **text <= '9'; ++*text) {
        uint64_t digit = (uint64_t)(**text - '0');
        if (digit > limit || *value > (limit - digit) / 10)
            return false;
        *value = *value * 10 + digit;
    }
    return *text > start;
}

bool pax_split(char *text, size_t length)
{
    for (uint64_t size; length; text += size, length -= size) {
        const char *at = text;
        if (!take_decimal(&at, length, &size) || *at != ' ')
            return false;
        size_t key = (size_t)(at - text) + 1;
        if (size < key + 3 || text[size - 1] != '\n')
            return false;
        text[size - 1] = '\0';
        char *equals = strchr(text + key, '=');
        if (!equals)
            return false;
        *equals = '\0';
    }
    return true;
}

static bool next_record(const struct buf *records, size_t *cursor, struct record *record)
{
    if (*cursor >= records->length)
        return false;
    char *space;
    *cursor += strtoull(records->data + *cursor, &space, 10);
    record->key = space + 1;
    record->value = record->key + strlen(record->key) + 1;
    record->size = (size_t)(records->data + *cursor - 1 - record->value);
    return true;
}

const char *pax_find(const struct buf *records, const char *key)
{
    const char *value = NULL;
    struct record record;
    for (size_t cursor = 0; next_record(records, &cursor, &record);)
        if (!strcmp(record.key, key))
            value = record.value;
    return value;
}

static int set_number(const char *text, uint64_t limit, uint64_t *value)
{
    return take_decimal(&text, limit, value) && !*text ? 0 : -EBADMSG;
}

static int set_id(const char *text, uint32_t *id)
{
    uint64_t value;
    int status = set_number(text, UINT32_MAX, &value);
    *id = (uint32_t)value;
    return status;
}

static int set_time(const char *text, struct timespec *time)
{
    bool negative = *text == '-';
    uint64_t seconds;
    long fraction = 0;
    text += negative;
    if (!take_decimal(&text, (uint64_t)INT64_MAX + negative, &seconds))
        return -EBADMSG;
    text += *text == '.';
    for (long unit = NANOSECONDS / 10; *text >= '0' && *text <= '9'; unit /= 10)
        fraction += (*text++ - '0') * unit;
    bool borrows = negative && fraction;
    if (*text || (borrows && seconds > INT64_MAX))
        return -EBADMSG;
    time->tv_sec = (time_t)(negative ? 0 - seconds - borrows : seconds);
    time->tv_nsec = borrows ? NANOSECONDS - fraction : fraction;
    return 0;
}

static int set_text(const struct record *record, struct buf *text)
{
    buf_truncate(text, 0);
    buf_add_string(text, record->value);
    return strlen(record->value) == record->size ? 0 : -EBADMSG;
}

/* GNU tar escapes the two characters that a key cannot hold. */
static int add_xattr(struct member *member, const char *key, const struct record *record)
{
    struct buf name = {0};
    while (*key) {
        const char *plain = !strncmp(key, "%25", 3) ? "%" : !strncmp(key, "%3D", 3) ? "=" : NULL;
        buf_add(&name, plain ? plain : key, 1);
        key += plain ? 3 : 1;
    }
    /* An ACL is taken from its text alone, which is checked. */
    if (strncmp(buf_string(&name), "system.posix_acl_", 17) != 0)
        member_add_xattr(member,
                         (struct member_xattr){buf_string(&name), record->value, record->size});
    int status = name.failed ? -ENOMEM : 0;
    buf_free(&name);
    return status;
}

static int add_acl(struct member *member, const char *xattr, const char *text)
{
    int status = member_add_acl(member, xattr, text, false);
    return status == -EINVAL ? -EBADMSG : status;
}

static int apply_sparse(const char *key, const struct record *record, struct member *member,
                        struct pax_layout *layout)
{
    if (!strcmp(key, "name"))
        return set_text(record, &member->name);
    if (!strcmp(key, "realsize"))
        return set_number(record->value, INT64_MAX, &member->size);
    layout->sparse = true;
    if (!strcmp(key, "major"))
        return strcmp(record->value, "1") ? -ENOTSUP : 0;
    return !strcmp(key, "minor") && !strcmp(record->value, "0") ? 0 : -ENOTSUP;
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static int apply(const struct record *record, struct member *member, struct pax_layout *layout)
{
    const char *key = record->key, *value = record->value, *rest;
    if ((rest = after(key, "SCHILY.xattr.")))
        return add_xattr(member, rest, record);
    /* An empty path counts too. It withdraws a global path, which members must not inherit. */
    if (!strcmp(key, "path"))
        return layout->sparse ? 0 : set_text(record, &member->name);
    if (!strcmp(key, "linkpath"))
        return set_text(record, &member->link);
    if (!record->size)
        return 0;
    if ((rest = after(key, "GNU.sparse.")))
        return apply_sparse(rest, record, member, layout);
    if (!strcmp(key, "size"))
        return set_number(value, INT64_MAX, &layout->stored);
    if (!strcmp(key, "uid") || !strcmp(key, "gid"))
        return set_id(value, *key == 'u' ? &member->uid : &member->gid);
    if (!strcmp(key, "uname") || !strcmp(key, "gname")) {
        snprintf(*key == 'u' ? member->user : member->group, MEMBER_OWNER_BYTES, "%s", value);
        return 0;
    }
    if (!strcmp(key, "mtime") || !strcmp(key, "atime"))
        return set_time(value, *key == 'm' ? &member->mtime : &member->atime);
    if (!strcmp(key, "SCHILY.acl.access"))
        return add_acl(member, MEMBER_ACCESS_ACL, value);
    if (!strcmp(key, "SCHILY.acl.default"))
        return add_acl(member, MEMBER_DEFAULT_ACL, value);
    return 0;
}

int pax_apply(const struct buf *records, struct member *member, struct pax_layout *layout,
              const char **key)
{
    int status = 0;
    struct record record;
    for (size_t cursor = 0; !status && next_record(records, &cursor, &record);) {
        *key = record.key;
        status = apply(&record, member, layout);
    }
    return status;
}
