#include "config/table.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MIN_METADATA_BYTES (64 * KIB)

/* Parsers of values */

static int copy_text(char *to, size_t room, const char *what, const char *value,
                     struct error *error)
{
    if (!*value || strlen(value) >= room)
        return error_set(error, -EINVAL, "bad %s '%s': give 1 to %zu characters", what, value,
                         room - 1);
    memcpy(to, value, strlen(value) + 1);
    return 0;
}

static int parse_size(struct options *options, const char *value, struct error *error)
{
    return size_spec_parse(value, &options->size, error);
}

static int parse_device(struct options *options, const char *value, struct error *error)
{
    return copy_text(options->device, sizeof options->device, "device", value, error);
}

static int parse_source(struct options *options, const char *value, struct error *error)
{
    return copy_text(options->source, sizeof options->source, "fsname", value, error);
}

static int parse_cache(struct options *options, const char *value, struct error *error)
{
    static const char *const names[] = {
        [CACHE_AUTO] = "auto", [CACHE_NONE] = "none", [CACHE_FULL] = "full"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (!strcasecmp(value, names[i])) {
            options->cache = (enum cache_mode)i;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "bad cache mode '%s': give auto, none or full", value);
}

static int parse_mode(struct options *options, const char *value, struct error *error)
{
    uint64_t mode;
    if (!number_parse(value, 8, ALLPERMS, &mode))
        return error_set(error, -EINVAL, "bad mode '%s': give octal digits up to 7777", value);
    options->fs.root_mode = (mode_t)mode;
    options->root_fields |= FS_SET_MODE;
    return 0;
}

/* A number needs no entry in the user database, and wins over a name that is all digits. */
static bool parse_id(uint32_t *id, const char *value)
{
    uint64_t number;
    if (!number_parse(value, 10, UINT32_MAX - 1, &number))
        return false;
    *id = (uint32_t)number;
    return true;
}

static int parse_uid(struct options *options, const char *value, struct error *error)
{
    options->root_fields |= FS_SET_UID;
    if (parse_id(&options->fs.root_uid, value))
        return 0;
    const struct passwd *user = getpwnam(value);
    if (!user)
        return error_set(error, -EINVAL,
                         "bad uid '%s': give a user's name or number, as 'id' prints them", value);
    options->fs.root_uid = user->pw_uid;
    return 0;
}

static int parse_gid(struct options *options, const char *value, struct error *error)
{
    options->root_fields |= FS_SET_GID;
    if (parse_id(&options->fs.root_gid, value))
        return 0;
    const struct group *group = getgrnam(value);
    if (!group)
        return error_set(error, -EINVAL,
                         "bad gid '%s': give a group's name or number, as 'id' prints them", value);
    options->fs.root_gid = group->gr_gid;
    return 0;
}

static int parse_inodes(struct options *options, const char *value, struct error *error)
{
    if (size_parse(value, &options->fs.max_inodes, error))
        return error_set(error, -EINVAL,
                         "bad nr_inodes '%s': give a count such as 5000 or 1M, or 0 for no limit",
                         value);
    return 0;
}

static int parse_at_least(uint64_t *bytes, uint64_t least, const char *what, const char *value,
                          struct error *error)
{
    if (size_parse(value, bytes, error) || *bytes < least)
        return error_set(error, -EINVAL, "bad %s '%s': give a size of %s or more, such as 64M",
                         what, value, size_format(least).text);
    return 0;
}

static int parse_metadata(struct options *options, const char *value, struct error *error)
{
    return parse_at_least(&options->fs.metadata_bytes, MIN_METADATA_BYTES, "metadata_size", value,
                          error);
}

static int parse_slab(struct options *options, const char *value, struct error *error)
{
    return parse_at_least(&options->slab_bytes, CHUNK_BYTES, "slab_size", value, error);
}

static int parse_image(struct options *options, const char *value, struct error *error)
{
    return copy_text(options->image, sizeof options->image, "image", value, error);
}

static int parse_backing(struct options *options, const char *value, struct error *error)
{
    return copy_text(options->backing, sizeof options->backing, "backing folder", value, error);
}

static int parse_spill(struct options *options, const char *value, struct error *error)
{
    return copy_text(options->spill, sizeof options->spill, "spill folder", value, error);
}

static int parse_resident(struct options *options, const char *value, struct error *error)
{
    return size_spec_parse(value, &options->resident, error);
}

static int parse_keep_free(struct options *options, const char *value, struct error *error)
{
    return size_spec_parse(value, &options->keep_free, error);
}

static int parse_save_every(struct options *options, const char *value, struct error *error)
{
    return duration_parse(value, &options->save_every, error);
}

static int parse_sample(struct options *options, const char *value, struct error *error)
{
    (void)error;
    options->sample = value;
    return 0;
}

/* The argument of -o. */
static int parse_mount_options(struct options *options, const char *list, struct error *error)
{
    char *copy = strdup(list), *rest;
    if (!copy)
        return error_no_memory(error);
    int status = 0;
    for (char *option = strtok_r(copy, ",", &rest); option && !status;
         option = strtok_r(NULL, ",", &rest))
        status = options_apply(options, option, error);
    free(copy);
    return status;
}

/* Options with no value that do more than set one bool */

static void set_foreground_and_fit(struct options *options)
{
    options->foreground = options->fit = true;
}

static void set_allow_other(struct options *options)
{
    options->allowed_users = ALLOW_ALL;
}

static void set_allow_root(struct options *options)
{
    options->allowed_users = ALLOW_OWNER_AND_ROOT;
}

static void set_noatime(struct options *options)
{
    options->fs.atime = FS_NOATIME;
}

static void set_strictatime(struct options *options)
{
    options->fs.atime = FS_STRICTATIME;
}

static void set_relatime(struct options *options)
{
    options->fs.atime = FS_RELATIME;
}

/* The table */

#define FLAG(field) offsetof(struct options, field)
_Static_assert(FLAG(action) == 0, "no bool may be first, since a flag of 0 means none");

/*
 * Every option of vramfs and of `mount -t vramfs`, in the order of the help. To add one, add a row
 * here and a field to struct options, and describe it in packaging/man/vramfs.1.scd. The shell
 * completions read the help.
 */
const struct option_row option_rows[] = {
    {.name = "size", .value = "SIZE", .parse = parse_size, .help = "in place of the SIZE argument"},
    {.name = "device",
     .long_name = "device",
     .letter = 'd',
     .value = "DEVICE",
     .parse = parse_device,
     .help = "an index, part of a name, 'gpu' or 'cpu'; by default the\n"
             "discrete GPU with the most memory. Several (0,1) are pooled",
     .mount_help = "as --device, with colons between several"},
    {.long_name = "foreground", .flag = FLAG(foreground), .help = "stay attached"},
    {.name = "fit",
     .long_name = "fit",
     .flag = FLAG(fit),
     .help = "mount a smaller size if SIZE cannot be had"},
    {.letter = 'f', .set = set_foreground_and_fit, .help = "both of those"},
    {.name = "cache",
     .long_name = "cache",
     .value = "MODE",
     .parse = parse_cache,
     .help = "use of the host's page cache: auto (default), none or full"},
    {.name = "compress",
     .long_name = "compress",
     .flag = FLAG(fs.features.compress),
     .help = "keep files compressed with LZ4"},
    {.name = "dedup",
     .long_name = "dedup",
     .flag = FLAG(fs.features.dedup),
     .help = "keep equal chunks once"},
    {.name = "elastic",
     .long_name = "elastic",
     .flag = FLAG(elastic),
     .help = "take device memory as files need it, and give it back"},
    {.name = "image",
     .long_name = "image",
     .value = "FILE",
     .path = true,
     .parse = parse_image,
     .help = "load FILE if it exists, and save to it at unmount"},
    {.name = "save_every",
     .long_name = "save-every",
     .value = "TIME",
     .parse = parse_save_every,
     .help = "also save this often, such as 30s or 10m, if anything changed"},
    {.name = "backing",
     .long_name = "backing",
     .value = "DIR",
     .path = true,
     .parse = parse_backing,
     .help = "show DIR, and use the card as a cache of SIZE in front of it"},
    {.name = "trust_times",
     .long_name = "trust-times",
     .flag = FLAG(trust_times),
     .help = "with --backing on MooseFS or sshfs, keep files cached between opens"},
    {.name = "spill",
     .long_name = "spill",
     .value = "DIR",
     .path = true,
     .parse = parse_spill,
     .help = "put what is not on the card in DIR; SIZE may then exceed the card"},
    {.name = "resident",
     .long_name = "resident",
     .value = "SIZE",
     .parse = parse_resident,
     .help = "with --spill, hold at most this much on the card"},
    {.name = "keep_free",
     .long_name = "keep-free",
     .value = "SIZE",
     .parse = parse_keep_free,
     .help = "give memory back whenever less than this is free on the card"},
    {.name = "pin",
     .long_name = "pin",
     .flag = FLAG(pin),
     .help = "never page the daemon out or kill it; for use under swap"},
    {.name = "mode",
     .value = "OCTAL",
     .parse = parse_mode,
     .help = "of the root directory; 1777 if root mounts, else 755"},
    {.name = "uid",
     .value = "USER",
     .parse = parse_uid,
     .help = "owner of the root directory, who may also save, resize,\n"
             "release and unmount"},
    {.name = "gid", .value = "GROUP", .parse = parse_gid, .help = "group of the root directory"},
    {.name = "nr_inodes",
     .value = "COUNT",
     .parse = parse_inodes,
     .help = "most files and directories; no limit by default"},
    {.name = "metadata_size",
     .value = "SIZE",
     .parse = parse_metadata,
     .help = "most host memory for names and maps; 1G by default"},
    {.name = "slab_size",
     .value = "SIZE",
     .parse = parse_slab,
     .help = "largest piece of device memory addressed at once; up to 1G"},
    {.name = "fsname",
     .value = "NAME",
     .parse = parse_source,
     .help = "what df and mount call the volume"},
    {.name = "async_dio",
     .flag = FLAG(async_dio),
     .help = "serve O_DIRECT calls in parallel; they must then not race with\n"
             "plain writes to the same page"},
    {.name = "basic_fuse",
     .flag = FLAG(basic_fuse),
     .help = "use none of the FUSE features of newer kernels"},

    {.name = "allow_other", .set = set_allow_other, .standard = true},
    {.name = "allow_root", .set = set_allow_root, .standard = true},
    {.name = "auto_unmount", .flag = FLAG(auto_unmount), .standard = true},
    {.name = "ro", .opposite = "rw", .flag = FLAG(fs.read_only), .standard = true},
    {.name = "noexec", .opposite = "exec", .flag = FLAG(no_exec), .standard = true},
    {.name = "suid", .opposite = "nosuid", .flag = FLAG(suid), .standard = true},
    {.name = "dev", .opposite = "nodev", .flag = FLAG(dev), .standard = true},
    {.name = "sync", .opposite = "async", .flag = FLAG(sync), .standard = true},
    {.name = "dirsync", .flag = FLAG(dirsync), .standard = true},
    {.name = "noatime", .set = set_noatime, .standard = true},
    {.name = "strictatime", .set = set_strictatime, .standard = true},
    {.name = "relatime", .set = set_relatime, .standard = true},
    {.name = "atime", .set = set_relatime},

    /* These are accepted, and change nothing. */
    {.name = "defaults"},
    {.name = "default_permissions"},
    {.name = "diratime", .opposite = "nodiratime"},
    {.name = "lazytime", .opposite = "nolazytime"},

    /* options_print_help() describes the rest in its own text. */
    {.letter = 'o', .value = "OPTION", .parse = parse_mount_options},
    {.long_name = "bench-packing",
     .value = "FILE",
     .parse = parse_sample,
     .action = ACTION_BENCH_COMPRESSION},
    {.long_name = "list-devices", .action = ACTION_LIST_DEVICES},
    {.long_name = "check", .action = ACTION_CHECK},
    {.long_name = "bench", .action = ACTION_BENCH},
    {.long_name = "help", .letter = 'h', .action = ACTION_HELP},
    {.long_name = "version", .letter = 'V', .action = ACTION_VERSION},
};

_Static_assert(ARRAY_LEN(option_rows) <= OPTION_ROWS_MAX, "raise OPTION_ROWS_MAX");
const struct option_row *const option_rows_end = option_rows + ARRAY_LEN(option_rows);

int option_row_apply(struct options *options, const struct option_row *row, bool on,
                     const char *value, struct error *error)
{
    if (row->flag)
        *(bool *)((char *)options + row->flag) = on;
    if (row->set)
        row->set(options);
    if (row->action != ACTION_MOUNT)
        options->action = row->action;
    return row->parse ? row->parse(options, value, error) : 0;
}
