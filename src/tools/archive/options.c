/* The syntax of archive. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "tools/archive/options.h"

#define FORMAT_WORDS "zip tar tar.gz tar.lz4 tar.zst"

/* Each format's usual name comes first. */
static const struct {
    const char *name;
    enum archive_format format;
} names[] = {
    {"zip", ARCHIVE_ZIP},         {"tar", ARCHIVE_TAR},         {"tar.gz", ARCHIVE_TAR_GZ},
    {"tar.lz4", ARCHIVE_TAR_LZ4}, {"tar.zst", ARCHIVE_TAR_ZST}, {"tgz", ARCHIVE_TAR_GZ},
    {"tzst", ARCHIVE_TAR_ZST},
};

enum {
    OPTION_FORMAT = OPTION_HELP + 100,
};

static const struct option_spec options[] = {
    {OPTION_FORMAT, "format", "FORMAT", "whatever OUT's ending, one of: " FORMAT_WORDS},
    {'h', "dereference", NULL, "store what each symlink names, under the symlink's name"},
    COMMON_OPTIONS,
};

enum archive_format archive_format_of(const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        for (size_t i = 0; i < ARRAY_LEN(names); i++)
            if (!strcasecmp(dot + 1, names[i].name))
                return names[i].format;
    return ARCHIVE_UNKNOWN;
}

const char *archive_format_name(enum archive_format format)
{
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (names[i].format == format)
            return names[i].name;
    return "unknown";
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    if (key == 'h') {
        request->follow = true;
        return 0;
    }
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (!strcasecmp(value + (*value == '.'), names[i].name)) {
            archive_options(request)->format = names[i].format;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "unknown format '%.99s'; choose from: " FORMAT_WORDS, value);
}

static int finish(struct request *request, struct error *error)
{
    request->trees = true;
    if (!request->path_count)
        return 0;
    request->output = *request->paths++;
    request->path_count--;
    if (!archive_options(request)->format)
        archive_options(request)->format = archive_format_of(request->output);
    if (archive_options(request)->format)
        return 0;
    return error_set(error, -EINVAL,
                     "the archive comes first, and '%.400s' does not end like one; give --format, "
                     "or end it in one of: " FORMAT_WORDS,
                     request->output);
}

static const struct json_key json_keys[] = {{.key = "output"}, {"paths", .list = true}, {0}};

const struct operation operation_archive = {
    .name = "archive",
    .json_name = "archive.compress",
    .json_keys = json_keys,
    .synopsis = "[-h] [--format FORMAT] OUT PATH...",
    .summary = "pack files and trees into OUT: a .zip, .tar, .tar.gz, .tar.lz4 or .tar.zst",
    .options = options,
    .command_file = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct archive_options),
    .apply = apply,
    .finish = finish,
};
