#include "tools/compress/options.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

/* Each format's ending comes first. */
static const struct {
    const char *name;
    enum archive_format format;
} names[] = {
    {"zst", ARCHIVE_TAR_ZST},  {"gz", ARCHIVE_TAR_GZ},   {"lz4", ARCHIVE_TAR_LZ4},
    {"zstd", ARCHIVE_TAR_ZST}, {"gzip", ARCHIVE_TAR_GZ},
};

enum {
    OPTION_FORMAT = OPTION_HELP + 1,
};

/* clang-format off */
#define SHARED_OPTIONS                                                                             \
    {'k', "keep", NULL, "keep FILE"},                                                              \
    {'f', "force", NULL, "replace an output that exists"},                                         \
    {'c', "stdout", NULL, "write to standard output, and keep FILE"},                              \
    {'o', "output", "OUT", "write to OUT, and keep FILE"},                                         \
    COMMON_OPTIONS
/* clang-format on */

static enum archive_format format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (!strcasecmp(name, names[i].name))
            return names[i].format;
    return ARCHIVE_UNKNOWN;
}

const char *compress_ending(enum archive_format format)
{
    size_t i = 0;
    while (i + 1 < ARRAY_LEN(names) && names[i].format != format)
        i++;
    return names[i].name;
}

enum archive_format compress_format_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? format_named(dot + 1) : ARCHIVE_UNKNOWN;
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct compress_options *options = compress_options(request);
    options->keep |= key == 'k';
    options->force |= key == 'f';
    options->to_stdout |= key == 'c';
    if (key == 'o')
        request->output = value;
    if (key == OPTION_FORMAT && !(options->format = format_named(value + (*value == '.'))))
        return error_set(error, -EINVAL, "unknown format '%.99s'; choose from: zst gz lz4", value);
    return 0;
}

static int finish(struct request *request, struct error *error)
{
    struct compress_options *options = compress_options(request);
    if (request->path_count > 1 && (request->output || request->json))
        return error_set(error, -EINVAL, "%s takes one file", request->output ? "-o" : "--json");
    if (options->to_stdout && request->output)
        return error_set(error, -EINVAL, "give either -c or -o");
    if (!options->format && request->output)
        options->format = compress_format_of(request->output);
    if (!options->format)
        options->format = ARCHIVE_TAR_ZST;
    request->private_output = true; /* until vramctl has given it the mode of FILE */
    request->needs_no_path = true;
    return 0;
}

const struct operation operation_compress = {
    .name = "compress",
    .synopsis = "[OPTION]... [FILE]...",
    .summary = "replace each FILE by FILE.zst, or by FILE.gz or FILE.lz4",
    .options = (const struct option_spec[]){{OPTION_FORMAT, "format", "FORMAT",
                                             "zst, which is the default, gz or lz4"},
                                            SHARED_OPTIONS},
    .failure_status = 1,
    .options_bytes = sizeof(struct compress_options),
    .apply = apply,
    .finish = finish,
};

const struct operation operation_decompress = {
    .name = "decompress",
    .synopsis = "[OPTION]... [FILE]...",
    .summary = "replace each compressed FILE by its contents",
    .options = (const struct option_spec[]){SHARED_OPTIONS},
    .failure_status = 1,
    .options_bytes = sizeof(struct compress_options),
    .apply = apply,
    .finish = finish,
};
