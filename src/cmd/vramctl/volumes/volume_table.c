#include "cmd/vramctl/volumes/volume_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define TABLE "/proc/self/mountinfo"
#define TYPE_FIELD " - fuse.vramfs "

/* The table has a space, tab, newline or backslash as a backslash and three octal digits. */
static bool unescape(const char *field, char path[PATH_MAX])
{
    size_t length = 0;
    for (; *field && length < PATH_MAX - 1; length++) {
        bool escaped = *field == '\\' && strspn(field + 1, "01234567") >= 3;
        int byte = escaped ? (field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0')
                           : (unsigned char)*field;
        path[length] = (char)byte;
        field += escaped ? 4 : 1;
    }
    path[length] = '\0';
    return !*field;
}

static unsigned number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? (unsigned)strtoul(found + strlen(key), NULL, 10) : 0;
}

/* A line is "ID PARENT MAJOR:MINOR ROOT PATH ... - TYPE SOURCE OPTIONS". It is cut up in place. */
static bool parse_line(char *line, struct volume_mount *mount)
{
    if (!strstr(line, TYPE_FIELD))
        return false;
    const char *options = strrchr(line, ' ');
    mount->uid = number_after(options, ",user_id=");
    mount->gid = number_after(options, ",group_id=");
    mount->allow_other = strstr(options, ",allow_other");
    char *fields[5];
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    mount->device = makedev(number_after(fields[2], ""), number_after(fields[2], ":"));
    mount->folder = strcmp(fields[3], "/") != 0;
    return unescape(fields[4], mount->path);
}

/* A statx() that asks for no field does not reach the daemon. */
static bool is_hidden(const struct volume_mount *mount)
{
    struct statx st;
    if (statx(AT_FDCWD, mount->path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &st))
        return errno == ENOENT;
    return makedev(st.stx_dev_major, st.stx_dev_minor) != mount->device;
}

int volume_table_read(struct buf *mounts, struct error *error)
{
    FILE *table = fopen(TABLE, "re");
    if (!table) {
        int cause = errno;
        return error_set(error, -cause, "cannot read " TABLE ": %s", strerror(cause));
    }
    char *line = NULL;
    struct volume_mount mount;
    for (size_t room = 0; getline(&line, &room, table) > 0;)
        if (parse_line(line, &mount) && !is_hidden(&mount))
            BUF_PUSH(mounts, mount);
    bool whole = feof(table) && !mounts->failed;
    free(line);
    fclose(table);
    return whole ? 0 : error_no_memory(error);
}

int volume_real_path(const char *path, char real_path[PATH_MAX])
{
    char copy[PATH_MAX];
    size_t length = strlen(path);
    if (!length || length >= sizeof copy)
        return length ? -ENAMETOOLONG : -ENOENT;
    memcpy(copy, path, length + 1);
    while (length > 1 && copy[length - 1] == '/') /* for which realpath() would ask the daemon */
        copy[--length] = '\0';
    if (realpath(copy, real_path))
        return 0;
    int cause = errno;
    char *slash = strrchr(copy, '/');
    const char *name = slash ? slash + 1 : copy;
    if (slash)
        *slash = '\0';
    if (!realpath(!slash  ? "."
                  : *copy ? copy
                          : "/",
                  real_path) ||
        !strcmp(name, ".") || !strcmp(name, ".."))
        return -cause;
    length = real_path[1] ? strlen(real_path) : 0;
    size_t room = PATH_MAX - length;
    return (size_t)snprintf(real_path + length, room, "/%s", name) < room ? 0 : -ENAMETOOLONG;
}

bool volume_table_find(const char *path, struct volume_mount *out)
{
    char real_path[PATH_MAX];
    struct buf mounts = {0};
    struct error ignored;
    bool found = false;
    if (!volume_real_path(path, real_path) && !volume_table_read(&mounts, &ignored)) {
        for (size_t i = 0; !found && i < BUF_COUNT(&mounts, struct volume_mount); i++) {
            *out = BUF_ITEMS(&mounts, struct volume_mount)[i];
            found = !strcmp(out->path, real_path);
        }
    }
    buf_free(&mounts);
    return found;
}
