/* The syntax of archive. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "format/tar_names.h"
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
    OPTION_EXCLUDE,
    OPTION_NULL,
    OPTION_VERBATIM,
};

static const struct option_spec options[] = {
    {OPTION_FORMAT, "format", "FORMAT", "whatever OUT's ending, one of: " FORMAT_WORDS},
    {'h', "dereference", NULL, "store what each symlink names, under the symlink's name"},
    {'C', "directory", "DIR", "take the paths that follow from DIR"},
    {'T', "files-from", "FILE", "take more paths from FILE, one on each line"},
    {OPTION_NULL, "null", NULL, "the paths of -T end in NULs, and are taken as they are"},
    {OPTION_VERBATIM, "verbatim-files-from", NULL, "the lines of -T have no escapes or options"},
    {OPTION_EXCLUDE, "exclude", "GLOB", "leave out the files that match GLOB"},
    {'X', "exclude-from", "FILE", "leave out the files that match a glob in FILE"},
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

static int set_format(struct request *request, const char *value, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (!strcasecmp(value + (*value == '.'), names[i].name)) {
            archive_options(request)->format = names[i].format;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "unknown format '%.99s'; choose from: " FORMAT_WORDS, value);
}

int archive_exclude_from(struct request *request, const char *path, struct buf *exclusions,
                         struct error *error)
{
    struct buf text = {0};
    int status = request_load(request, path, &text, error);
    if (!status)
        status = tar_exclusions_add_lines(exclusions, &text, path, error);
    buf_free(&text);
    return status;
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct archive_options *own = archive_options(request);
    switch (key) {
    case OPTION_FORMAT:
        return set_format(request, value, error);
    case 'C':
    case 'T':
        return archive_operands_add_option(&own->operands, request, key, value, error);
    case OPTION_EXCLUDE:
        return tar_exclusions_add(&own->exclusions, value, error);
    case 'X':
        return archive_exclude_from(request, value, &own->exclusions, error);
    default:
        request->follow |= key == 'h';
        own->operands.null |= key == OPTION_NULL;
        own->operands.verbatim |= key == OPTION_VERBATIM;
        return 0;
    }
}

static void free_options(void *opaque)
{
    struct archive_options *own = opaque;
    buf_free(&own->exclusions);
    archive_operands_free(&own->operands);
}

static int finish(struct request *request, struct error *error)
{
    request->trees = true;
    if (!request->path_count)
        return 0;
    request->output = *request->paths;
    if (!archive_options(request)->format)
        archive_options(request)->format = archive_format_of(request->output);
    if (archive_options(request)->format)
        return archive_operands_finish(&archive_options(request)->operands, request, error);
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
    .synopsis = "[OPTION]... OUT [PATH]...",
    .summary = "pack files and trees into OUT: a .zip, .tar, .tar.gz, .tar.lz4 or .tar.zst",
    .options = options,
    .command_file = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct archive_options),
    .free_options = free_options,
    .apply = apply,
    .finish = finish,
};
