#include "config/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/table.h"

void options_init(struct options *options)
{
    *options = (struct options){
        .source = "vramfs",
        .fs = {.root_mode = geteuid() ? 0755 : 01777, .root_uid = geteuid(), .root_gid = getegid()},
    };
}

/* The -o form */

static int refuse_mount_option(const char *name, struct error *error)
{
    struct buf known = {0};
    for (const struct option_row *row = option_rows; row < option_rows_end; row++)
        if (row->name && (row->help || row->standard))
            buf_printf(&known, "%s%s%s", known.length ? ", " : "", row->name,
                       row->value ? "=" : "");
    error_format(error, "unknown mount option '%.100s': give %s; see 'vramfs --help'", name,
                 buf_string(&known));
    buf_free(&known);
    return UNKNOWN_MOUNT_OPTION;
}

/* `name` is NAME or NAME=VALUE, and is cut in two in place. */
static int parse_mount_option(struct options *options, char *name, struct error *error)
{
    char *value = strchr(name, '=');
    if (value)
        *value++ = '\0';
    for (const struct option_row *row = option_rows; row < option_rows_end; row++) {
        bool on = row->name && !strcmp(name, row->name);
        bool off = row->opposite && !strcmp(name, row->opposite);
        if (!on && !off)
            continue;
        if (row->value && !value)
            return error_set(error, -EINVAL, "option '%s' needs a value: write %s=%s", name, name,
                             row->value);
        if (!row->value && value)
            return error_set(error, -EINVAL, "option '%s' takes no value: leave out '=%s'", name,
                             value);
        return option_row_apply(options, row, on, value, error);
    }
    return refuse_mount_option(name, error);
}

int options_apply(struct options *options, const char *option, struct error *error)
{
    char *copy = strdup(option);
    int status = copy ? parse_mount_option(options, copy, error) : error_no_memory(error);
    free(copy);
    return status;
}

/* Options that make no sense together */

static int check_backing(const struct options *options, struct error *error)
{
    static const char own[] = "the folder holds the files",
                      folders[] = "modes and owners are the folder's own";
    const struct {
        bool given;
        const char *name, *reason;
    } refused[] = {
        {*options->image != '\0', "--image", own},
        {options->save_every, "--save-every", own},
        {*options->spill != '\0', "--spill", own},
        {size_spec_given(options->resident), "--resident", "SIZE is what the card holds"},
        {options->pin, "--pin", "swap belongs in the folder itself"},
        {options->root_fields & FS_SET_MODE, "mode=", folders},
        {options->root_fields & FS_SET_UID, "uid=", folders},
        {options->root_fields & FS_SET_GID, "gid=", folders},
        {options->fs.max_inodes, "nr_inodes=", own},
        {options->fs.atime == FS_STRICTATIME, "strictatime",
         "reads from the card do not reach the folder"},
        {options->allowed_users == ALLOW_ALL && geteuid(), "allow_other",
         "only root can act as the other users"},
    };
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        if (refused[i].given)
            return error_set(error, -EINVAL,
                             "%s makes no sense with --backing, since %s: leave it out",
                             refused[i].name, refused[i].reason);
    return 0;
}

int options_check(const struct options *options, struct error *error)
{
    if (*options->backing)
        return check_backing(options, error);
    if (options->trust_times)
        return error_set(error, -EINVAL, "--trust-times has no folder to trust: add --backing DIR");
    if (options->save_every && !*options->image)
        return error_set(error, -EINVAL, "--save-every has nowhere to save to: add --image FILE");
    if (size_spec_given(options->resident) && !*options->spill)
        return error_set(error, -EINVAL, "--resident has nowhere to put the rest: add --spill DIR");
    if (options->pin && (*options->spill || size_spec_given(options->keep_free)))
        return error_set(
            error, -EINVAL,
            "%s makes no sense with --pin, since swap must not wait for a disk: leave it out",
            *options->spill ? "--spill" : "--keep-free");
    return 0;
}
