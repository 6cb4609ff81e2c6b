#include "config/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MIN_METADATA_BYTES (64 * KIB)

typedef int value_parser(struct options *options, const char *value, struct error *error);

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

static int parse_id(uint32_t *id, const char *what, const char *value, struct error *error)
{
    uint64_t number;
    if (!number_parse(value, 10, UINT32_MAX - 1, &number))
        return error_set(error, -EINVAL, "bad %s '%s': give a number, as 'id' prints it", what,
                         value);
    *id = (uint32_t)number;
    return 0;
}

static int parse_uid(struct options *options, const char *value, struct error *error)
{
    options->root_fields |= FS_SET_UID;
    return parse_id(&options->fs.root_uid, "uid", value, error);
}

static int parse_gid(struct options *options, const char *value, struct error *error)
{
    options->root_fields |= FS_SET_GID;
    return parse_id(&options->fs.root_gid, "gid", value, error);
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

static int parse_save_every(struct options *options, const char *value, struct error *error)
{
    return duration_parse(value, &options->save_every, error);
}

static const struct valued_option {
    const char *name;
    value_parser *parse;
    const char *form;
    const char *help;
} valued_options[] = {
    {"size", parse_size, "SIZE", "in place of the SIZE argument"},
    {"device", parse_device, "DEVICE", "as --device, with colons between several"},
    {"cache", parse_cache, "MODE", "as --cache"},
    {"image", parse_image, "FILE", "as --image"},
    {"save_every", parse_save_every, "TIME", "as --save-every"},
    {"mode", parse_mode, "OCTAL", "of the root directory; 1777 if root mounts, else 755"},
    {"uid", parse_uid, "NUMBER", "owner of the root directory"},
    {"gid", parse_gid, "NUMBER", "group of the root directory"},
    {"nr_inodes", parse_inodes, "COUNT", "most files and directories; no limit by default"},
    {"metadata_size", parse_metadata, "SIZE", "most host memory for names and maps; 1G by default"},
    {"slab_size", parse_slab, "SIZE", "largest piece of device memory addressed at once; up to 1G"},
    {"fsname", parse_source, "NAME", "what df and mount call the volume"},
};

/* Returns false for an unknown name. Lists in `known` the flags that it has passed over. */
static bool set_flag(struct options *options, const char *name, struct buf *known)
{
    bool ignored;
    const struct {
        const char *on, *off;
        bool *flag;
    } flags[] = {
        {"ro", "rw", &options->fs.read_only},
        {"noexec", "exec", &options->no_exec},
        {"suid", "nosuid", &options->suid},
        {"dev", "nodev", &options->dev},
        {"sync", "async", &options->sync},
        {"dirsync", "", &options->dirsync},
        {"fit", "", &options->fit},
        {"compress", "", &options->fs.features.compress},
        {"dedup", "", &options->fs.features.dedup},
        {"elastic", "", &options->elastic},
        {"pin", "", &options->pin},
        {"async_dio", "", &options->async_dio},
        {"basic_fuse", "", &options->basic_fuse},
        {"auto_unmount", "", &options->auto_unmount},
        {"defaults", "default_permissions", &ignored},
        {"diratime", "nodiratime", &ignored},
        {"lazytime", "nolazytime", &ignored},
    };
    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        if (!strcmp(name, flags[i].on) || !strcmp(name, flags[i].off)) {
            *flags[i].flag = !strcmp(name, flags[i].on);
            return true;
        }
        if (flags[i].flag != &ignored)
            buf_printf(known, "%s, ", flags[i].on);
    }
    if (!strcmp(name, "noatime"))
        options->fs.atime = FS_NOATIME;
    else if (!strcmp(name, "strictatime"))
        options->fs.atime = FS_STRICTATIME;
    else if (!strcmp(name, "relatime") || !strcmp(name, "atime"))
        options->fs.atime = FS_RELATIME;
    else if (!strcmp(name, "allow_other"))
        options->audience = AUDIENCE_ALL;
    else if (!strcmp(name, "allow_root"))
        options->audience = AUDIENCE_OWNER_AND_ROOT;
    else
        return false;
    return true;
}

static int parse_flag(struct options *options, const char *name, struct error *error)
{
    struct buf known = {0};
    for (size_t i = 0; i < ARRAY_LEN(valued_options); i++)
        buf_printf(&known, "%s=, ", valued_options[i].name);
    int status = *name && set_flag(options, name, &known)
                     ? 0
                     : error_set(error, UNKNOWN_MOUNT_OPTION,
                                 "unknown mount option '%.100s': give %snoatime, strictatime, "
                                 "allow_other or allow_root; see 'vramfs --help'",
                                 name, buf_string(&known));
    buf_free(&known);
    return status;
}

static int parse_mount_option(struct options *options, char *name, struct error *error)
{
    char *value = strchr(name, '=');
    if (value)
        *value++ = '\0';
    for (size_t i = 0; i < ARRAY_LEN(valued_options); i++) {
        const struct valued_option *option = &valued_options[i];
        if (strcmp(name, option->name) != 0)
            continue;
        if (!value)
            return error_set(error, -EINVAL, "option '%s' needs a value: write %s=%s", name, name,
                             option->form);
        return option->parse(options, value, error);
    }
    int status = parse_flag(options, name, error);
    if (!status && value)
        return error_set(error, -EINVAL, "option '%s' takes no value: leave out '=%s'", name,
                         value);
    return status;
}

int options_apply(struct options *options, const char *option, struct error *error)
{
    char *copy = strdup(option);
    int status = copy ? parse_mount_option(options, copy, error) : error_no_memory(error);
    free(copy);
    return status;
}

static int parse_mount_options(struct options *options, const char *list, struct error *error)
{
    char *copy = strdup(list), *rest;
    if (!copy)
        return error_no_memory(error);
    int status = 0;
    for (char *name = strtok_r(copy, ",", &rest); name && !status;
         name = strtok_r(NULL, ",", &rest))
        status = parse_mount_option(options, name, error);
    free(copy);
    return status;
}

enum {
    OPERAND = 1,
    LONG_FOREGROUND = 256,
    LONG_FIT,
    LONG_CACHE,
    LONG_COMPRESS,
    LONG_DEDUP,
    LONG_ELASTIC,
    LONG_IMAGE,
    LONG_SAVE_EVERY,
    LONG_PIN,
    LONG_LIST_DEVICES,
    LONG_CHECK,
    LONG_BENCH,
    LONG_BENCH_PACKING,
};

static const struct option long_options[] = {
    {"device", required_argument, NULL, 'd'},
    {"foreground", no_argument, NULL, LONG_FOREGROUND},
    {"fit", no_argument, NULL, LONG_FIT},
    {"cache", required_argument, NULL, LONG_CACHE},
    {"compress", no_argument, NULL, LONG_COMPRESS},
    {"dedup", no_argument, NULL, LONG_DEDUP},
    {"elastic", no_argument, NULL, LONG_ELASTIC},
    {"image", required_argument, NULL, LONG_IMAGE},
    {"save-every", required_argument, NULL, LONG_SAVE_EVERY},
    {"pin", no_argument, NULL, LONG_PIN},
    {"bench-packing", required_argument, NULL, LONG_BENCH_PACKING},
    {"list-devices", no_argument, NULL, LONG_LIST_DEVICES},
    {"check", no_argument, NULL, LONG_CHECK},
    {"bench", no_argument, NULL, LONG_BENCH},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static int refuse_option(const char *word, struct error *error)
{
    struct buf known = {0};
    for (const struct option *option = long_options; option->name; option++)
        buf_printf(&known, "--%s, ", option->name);
    error_format(error, "unknown option '%.100s': give %s-f or -o; see 'vramfs --help'", word,
                 buf_string(&known));
    buf_free(&known);
    return -EINVAL;
}

static int parse_operand(struct options *options, const char *word, struct error *error)
{
    if (!options->mountpoint) {
        options->mountpoint = word;
        return 0;
    }
    if (options_have_size(options))
        return error_set(error, -EINVAL,
                         "unexpected argument '%s': give one mount point and one size", word);
    return parse_size(options, word, error);
}

static int apply_option(struct options *options, int option, const char *word, struct error *error)
{
    switch (option) {
    case OPERAND:
        return parse_operand(options, optarg, error);
    case 'd':
        return parse_device(options, optarg, error);
    case 'o':
        return parse_mount_options(options, optarg, error);
    case LONG_CACHE:
        return parse_cache(options, optarg, error);
    case LONG_IMAGE:
        return parse_image(options, optarg, error);
    case LONG_SAVE_EVERY:
        return parse_save_every(options, optarg, error);
    case 'f':
    case LONG_FOREGROUND:
    case LONG_FIT:
        options->foreground |= option != LONG_FIT;
        options->fit |= option != LONG_FOREGROUND;
        return 0;
    case LONG_COMPRESS:
        options->fs.features.compress = true;
        return 0;
    case LONG_DEDUP:
        options->fs.features.dedup = true;
        return 0;
    case LONG_ELASTIC:
        options->elastic = true;
        return 0;
    case LONG_PIN:
        options->pin = true;
        return 0;
    case LONG_BENCH_PACKING:
        options->action = ACTION_BENCH_COMPRESSION;
        options->sample = optarg;
        return 0;
    case LONG_LIST_DEVICES:
        options->action = ACTION_LIST_DEVICES;
        return 0;
    case LONG_CHECK:
        options->action = ACTION_CHECK;
        return 0;
    case LONG_BENCH:
        options->action = ACTION_BENCH;
        return 0;
    case 'h':
        options->action = ACTION_HELP;
        return 0;
    case 'V':
        options->action = ACTION_VERSION;
        return 0;
    case ':':
        return error_set(error, -EINVAL, "option '%s' needs a value; see 'vramfs --help'", word);
    default:
        if (word[1] >= '0' && word[1] <= '9') /* a negative size */
            return parse_size(options, word, error);
        return refuse_option(word, error);
    }
}

void options_init(struct options *options)
{
    *options = (struct options){
        .source = "vramfs",
        .fs = {.root_mode = geteuid() ? 0755 : 01777, .root_uid = geteuid(), .root_gid = getegid()},
    };
}

int options_check(const struct options *options, struct error *error)
{
    if (options->save_every && !*options->image)
        return error_set(error, -EINVAL, "--save-every has nowhere to save to: add --image FILE");
    return 0;
}

int options_parse(int argc, char *const argv[], struct options *options, struct error *error)
{
    options_init(options);
    int status = 0;
    optind = 0;
    while (!status) {
        const char *word = optind < argc ? argv[optind ? optind : 1] : NULL;
        int option = getopt_long(argc, argv, "-:d:fo:hV", long_options, NULL);
        if (option == -1 || !word)
            break;
        status = apply_option(options, option, word, error);
    }
    for (; !status && optind < argc; optind++)
        status = parse_operand(options, argv[optind], error);
    if (!status && options->action == ACTION_MOUNT &&
        !(options->mountpoint && (options_have_size(options) || *options->image)))
        return error_set(error, -EINVAL,
                         "give a mount point and a size, as in 'vramfs /mnt/vram 4G'; see 'vramfs "
                         "--help'");
    return status ? status : options_check(options, error);
}

void options_print_help(FILE *out)
{
    fputs(
        "Usage: vramfs MOUNTPOINT SIZE [options]\n"
        "       vramfs MOUNTPOINT --image FILE [options]    with the size that FILE records\n"
        "       vramfs --list-devices | --help | --version\n"
        "       vramfs --check [-d DEVICE]    test the set-up, and say how to mend it\n"
        "       vramfs --bench [-d DEVICE]    measure the link to the device\n"
        "       vramfs --bench-packing FILE   measure the LZ4 kernels on the start of FILE\n"
        "\n"
        "Mounts a filesystem that keeps its files in a graphics card's memory, and returns once\n"
        "it works. 'umount' or 'fusermount3 -u' ends it, and without --image the files are gone.\n"
        "\n"
        "SIZE is bytes; a number with K, M, G, T or KiB ... (powers of 1024) or KB ... (powers of\n"
        "1000), such as 1.5G; or a share of the device, such as 50%.\n"
        "\n"
        "  -d, --device DEVICE     an index, part of a name, 'gpu' or 'cpu'; by default the\n"
        "                          discrete GPU with the most memory. Several (0,1) are pooled\n"
        "      --foreground        stay attached\n"
        "      --fit               mount a smaller size if SIZE cannot be had\n"
        "  -f                      both of those\n"
        "      --cache MODE        use of the host's page cache: auto (default), none or full\n"
        "      --compress          keep files packed with LZ4\n"
        "      --dedup             keep equal chunks once\n"
        "      --elastic           take device memory as files need it, and give it back\n"
        "      --image FILE        load FILE if it exists, and save to it at unmount\n"
        "      --save-every TIME   also save this often, such as 30s or 10m, if anything changed\n"
        "      --pin               never page the daemon out or kill it; for use under swap\n"
        "  -o OPTION[,OPTION...]\n",
        out);
    for (size_t i = 0; i < ARRAY_LEN(valued_options); i++) {
        const struct valued_option *option = &valued_options[i];
        fprintf(out, "      %s=%-*s%s\n", option->name, 19 - (int)strlen(option->name),
                option->form, option->help);
    }
    fputs(
        "      fit, compress, dedup, elastic, pin\n"
        "                          as the options of those names\n"
        "      async_dio           serve O_DIRECT calls in parallel; they must then not race with\n"
        "                          plain writes to the same page\n"
        "      basic_fuse          use none of the FUSE features of newer kernels\n"
        "      allow_other, allow_root, auto_unmount, ro, noexec, suid, dev, sync, dirsync,\n"
        "      noatime, strictatime, relatime and their opposites, as in mount(8) and fuse(8)\n",
        out);
}
