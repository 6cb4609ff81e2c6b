#include "cmd/mount/mount_helper.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "text/option.h"

#define FORM "mount -t vramfs -o size=4G vramfs /mnt/vram"

struct call {
    const char *source, *directory;
    struct buf list; /* the arguments of every -o, joined by commas */
    bool sloppy, fake, remount;
};

/* These are for mount(8) and systemd, or mean nothing to a filesystem with no disk. */
static const char *const ignored_options[] = {
    "auto",      "noauto",    "nofail",   "_netdev",   "user",       "user=*",        "nouser",
    "users",     "nousers",   "owner",    "noowner",   "group",      "nogroup",       "[xX]-*",
    "comment=*", "uhelper=*", "helper=*", "iversion",  "noiversion", "mand",          "nomand",
    "silent",    "loud",      "seclabel", "symfollow", "norelatime", "nostrictatime",
};

/* The kernel lists these for a FUSE mount, so mount(8) passes them back to us on a remount. */
static const char *const kernel_options[] = {"user_id=*", "group_id=*", "max_read=*"};

static bool is_among(const char *option, const char *const patterns[], size_t count)
{
    while (count--)
        if (!fnmatch(patterns[count], option, 0))
            return true;
    return false;
}

bool mount_helper_called(int argc, char *const argv[])
{
    if (argc > 0 && !fnmatch("mount.*", basename(argv[0]), 0))
        return true;
    /* In vramfs's own form the second word is a size or an option. */
    return argc == 5 && *argv[1] != '-' && *argv[2] == '/' && !strcmp(argv[3], "-o");
}

/* Cuts the first option off `*list`. A comma between double quotes is part of it. */
static char *next_option(char **list)
{
    char *option = *list + strspn(*list, ","), *end = option;
    for (bool quoted = false; *end && (quoted || *end != ','); end++)
        quoted ^= *end == '"';
    *list = *end ? end + 1 : end;
    *end = '\0';
    return *option ? option : NULL;
}

static int read_arguments(int argc, char *const argv[], struct call *call, struct error *error)
{
    static const struct option_spec specs[] = {
        {.key = 's'},
        {.key = 'f'},
        {.key = 'n'},
        {.key = 'v'},
        {'o', .value = "OPTIONS"},
        {'t', .value = "TYPE"},
        {'N', .value = "NAMESPACE"},
        {0},
    };
    struct option_parser parser = option_begin_argv(specs, argc, argv);
    const char *value;
    for (int key; (key = option_next(&parser, &value, error));) {
        call->sloppy |= key == 's';
        call->fake |= key == 'f';
        if (key == 'o')
            buf_printf(&call->list, "%s,", value);
        else if (key == OPTION_OPERAND && !call->directory)
            *(call->source ? &call->directory : &call->source) = value;
        else if (key == OPTION_OPERAND)
            return error_set(error, -EINVAL, "unexpected argument '%s': the form is '" FORM "'",
                             value);
        else if (key == 'N')
            return error_set(error, -EINVAL,
                             "-N is not supported: run mount in that namespace, with nsenter");
        else if (key < 0)
            return error_set(error, -EINVAL,
                             "bad option '%.100s': mount.vramfs takes SOURCE DIRECTORY [-sfnv] -o "
                             "OPTIONS, and is run by '" FORM "'",
                             parser.word);
    }
    if (!call->directory)
        return error_set(error, -EINVAL, "give a name and a mount point, as in '" FORM "'");
    return call->list.failed ? error_no_memory(error) : 0;
}

static int apply_list(struct call *call, struct options *options, struct error *error)
{
    char *rest = call->list.data;
    for (char *option; rest && (option = next_option(&rest));) {
        if (!strcmp(option, "remount")) {
            call->remount = true;
        } else if (!is_among(option, ignored_options, ARRAY_LEN(ignored_options)) &&
                   !is_among(option, kernel_options, ARRAY_LEN(kernel_options))) {
            int status = options_apply(options, option, error);
            if (status == UNKNOWN_MOUNT_OPTION && call->sloppy)
                log_warning("ignoring unknown mount option '%s'", option);
            else if (status)
                return status;
        }
    }
    return 0;
}

static int interpret(struct call *call, struct options *options, struct error *error)
{
    options_init(options);
    options->mountpoint = call->directory;
    /*
     * `mount -a` recognises what is already mounted by its source, so the volume takes that name.
     */
    if (!*call->source || strlen(call->source) >= sizeof options->source)
        return error_set(error, -EINVAL, "bad name '%.200s': give 1 to %zu characters",
                         call->source, sizeof options->source - 1);
    snprintf(options->source, sizeof options->source, "%s", call->source);
    int status = apply_list(call, options, error);
    if (status)
        return status;
    options->action = call->fake ? ACTION_NOTHING : call->remount ? ACTION_REMOUNT : ACTION_MOUNT;
    if (call->remount)
        return 0;
    if (!options_have_size(options) && !*options->image)
        return error_set(error, -EINVAL,
                         "give a size among the options, such as size=4G or size=50%%");
    return options_check(options, error);
}

int mount_helper_parse(int argc, char *const argv[], struct options *options, struct error *error)
{
    struct call call = {0};
    int status = read_arguments(argc, argv, &call, error);
    if (!status)
        status = interpret(&call, options, error);
    buf_free(&call.list);
    return status;
}

void mount_helper_print_help(FILE *out)
{
    fputs("Usage: mount.vramfs SOURCE DIRECTORY [-sfnv] -o OPTION[,OPTION...]\n"
          "Run by mount(8), as in '" FORM "'.\n"
          "\n"
          "  -o OPTION[,OPTION...]   those of 'vramfs --help', and of fstab; size= is needed,\n"
          "                          unless image= names an image that records one\n"
          "  -s                      warn of an unknown mount option, and go on\n"
          "  -f                      check the options, and mount nothing\n"
          "  -n, -v, -t TYPE         accepted, with no effect\n"
          "      --help              print this help\n",
          out);
}
