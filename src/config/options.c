#include "config/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/option.h"

#define MIN_METADATA_BYTES (64 * KIB)

#define HELP_COLUMN 26 /* where an option's description starts */
#define HELP_WIDTH 88  /* where the list of standard options wraps */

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

struct option_row {
    /* How the option is written. It has at least one of the first three. */
    const char *name;      /* -o NAME, also in fstab */
    const char *long_name; /* --LONG_NAME */
    char letter;
    const char *opposite; /* -o OPPOSITE, which clears `flag` */
    const char *value;    /* what the help calls its value; NULL if it takes none */

    /* What it does. With none of these it is accepted and ignored. */
    int (*parse)(struct options *options, const char *value, struct error *error);
    size_t flag; /* FLAG(field): the bool in struct options that it sets */
    void (*set)(struct options *options);
    enum action action; /* what to do in place of mounting */

    /* How --help lists it. With none of these it is left out of the lists. */
    const char *help;
    const char *mount_help; /* for the -o form, if "as --LONG_NAME" does not say enough */
    bool standard;          /* it is only named, since mount(8) or fuse(8) describes it */
};

#define FLAG(field) offsetof(struct options, field)
_Static_assert(FLAG(action) == 0, "no bool may be first, since a flag of 0 means none");

/*
 * Every option of vramfs and of `mount -t vramfs`, in the order of the help. To add one, add a row
 * here and a field to struct options, and describe it in packaging/man/vramfs.1.scd. The shell
 * completions read the help.
 */
static const struct option_row rows[] = {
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
     .parse = parse_image,
     .help = "load FILE if it exists, and save to it at unmount"},
    {.name = "save_every",
     .long_name = "save-every",
     .value = "TIME",
     .parse = parse_save_every,
     .help = "also save this often, such as 30s or 10m, if anything changed"},
    {.name = "pin",
     .long_name = "pin",
     .flag = FLAG(pin),
     .help = "never page the daemon out or kill it; for use under swap"},
    {.name = "mode",
     .value = "OCTAL",
     .parse = parse_mode,
     .help = "of the root directory; 1777 if root mounts, else 755"},
    {.name = "uid", .value = "NUMBER", .parse = parse_uid, .help = "owner of the root directory"},
    {.name = "gid", .value = "NUMBER", .parse = parse_gid, .help = "group of the root directory"},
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

static const struct option_row *const rows_end = rows + ARRAY_LEN(rows);

/* `on` is false if the option was written as its opposite. */
static int apply_row(struct options *options, const struct option_row *row, bool on,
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

/* The -o form */

static int refuse_mount_option(const char *name, struct error *error)
{
    struct buf known = {0};
    for (const struct option_row *row = rows; row < rows_end; row++)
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
    for (const struct option_row *row = rows; row < rows_end; row++) {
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
        return apply_row(options, row, on, value, error);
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

/* The command line */

/* The key by which the parser of base/option.h reports this row. */
static int key_of(const struct option_row *row)
{
    return row->letter ? row->letter : OPTION_LONG_ONLY + (int)(row - rows);
}

static const struct option_row *row_of(int key)
{
    const struct option_row *row = rows;
    while (key_of(row) != key)
        row++;
    return row;
}

static int refuse_option(struct options *options, const struct option_parser *parser,
                         struct error *error)
{
    const char *word = parser->word;
    if (parser->fault == OPTION_LACKS_VALUE)
        return error_set(error, -EINVAL, "option '%s' needs a value; see 'vramfs --help'", word);
    if (word[1] >= '0' && word[1] <= '9') /* a negative size, which gets the message for sizes */
        return parse_size(options, word, error);
    struct buf known = {0};
    for (const struct option_row *row = rows; row < rows_end; row++)
        if (row->long_name)
            buf_printf(&known, "--%s, ", row->long_name);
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

static int read_arguments(int argc, char *const argv[], struct options *options,
                          struct error *error)
{
    struct option_spec specs[ARRAY_LEN(rows) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        specs[i] =
            (struct option_spec){key_of(&rows[i]), rows[i].long_name, .value = rows[i].value};
    struct option_parser parser = option_begin_argv(specs, argc, argv);
    const char *value;
    int status = 0;
    for (int key; !status && (key = option_next(&parser, &value, error));) {
        if (key < 0)
            status = refuse_option(options, &parser, error);
        else if (key == OPTION_OPERAND)
            status = parse_operand(options, value, error);
        else
            status = apply_row(options, row_of(key), true, value, error);
    }
    return status;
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
    int status = read_arguments(argc, argv, options, error);
    if (!status && options->action == ACTION_MOUNT &&
        !(options->mountpoint && (options_have_size(options) || *options->image)))
        return error_set(error, -EINVAL,
                         "give a mount point and a size, as in 'vramfs /mnt/vram 4G'; see 'vramfs "
                         "--help'");
    return status ? status : options_check(options, error);
}

/* The help. The shell completions and the tests of the manuals depend on its layout. */

/* Ends a line that has `column` characters so far. Each line of `help` starts at HELP_COLUMN. */
static void print_description(int column, const char *help, FILE *out)
{
    for (; *help; column = 0) {
        int length = (int)strcspn(help, "\n");
        fprintf(out, "%*s  %.*s\n", (int)sub_or_zero(HELP_COLUMN - 2, (uint64_t)column), "", length,
                help);
        help += length + (help[length] == '\n');
    }
}

static void print_long_form(const struct option_row *row, FILE *out)
{
    int column = row->letter ? fprintf(out, "  -%c", row->letter) : fprintf(out, "    ");
    if (row->long_name)
        column += fprintf(out, "%c --%s", row->letter ? ',' : ' ', row->long_name);
    if (row->value)
        column += fprintf(out, " %s", row->value);
    print_description(column, row->help, out);
}

static void print_mount_form(const struct option_row *row, FILE *out)
{
    int column = fprintf(out, "      %s", row->name);
    if (row->value)
        column += fprintf(out, "=%s", row->value);
    char reference[64];
    const char *help = row->help;
    if (row->long_name) {
        snprintf(reference, sizeof reference, "as --%s", row->long_name);
        help = row->mount_help ? row->mount_help : reference;
    }
    print_description(column, help, out);
}

static void print_standard_names(FILE *out)
{
    int column = 0;
    for (const struct option_row *row = rows; row < rows_end; row++) {
        if (!row->standard)
            continue;
        if (column && column + (int)(strlen(", ,") + strlen(row->name)) > HELP_WIDTH) {
            fputs(",\n", out);
            column = 0;
        }
        column += fprintf(out, "%s%s", column ? ", " : "      ", row->name);
    }
    fputs(" and their opposites, as in mount(8) and fuse(8)\n", out);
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
        "\n",
        out);
    for (const struct option_row *row = rows; row < rows_end; row++)
        if (row->help && (row->long_name || row->letter))
            print_long_form(row, out);
    fputs("  -o OPTION[,OPTION...]\n", out);
    for (const struct option_row *row = rows; row < rows_end; row++)
        if (row->help && row->name)
            print_mount_form(row, out);
    print_standard_names(out);
}
