/* The syntax of extract. Its directory is the request's `output`. */
#include <errno.h>

#include "base/size.h"
#include "format/tar_names.h"
#include "text/words.h"
#include "tools/archive/options.h"
#include "tools/extract/options.h"

enum {
    MADE_DIRECTORY = OPTION_HELP + 1,
    TEST,
    WILDCARDS,
    EXCLUDE,
    STRIP_COMPONENTS,
    SKIP_OLD_FILES,
};

static const struct option_spec options[] = {
    {'C', "directory", "DIR", "extract under DIR, which is made if it is missing"},
    {'t', "list", NULL, "print the members' names, and make nothing"},
    {TEST, "test", NULL, "decompress and check the archive, and make nothing"},
    {'v', "verbose", NULL, "print the members' names; with -t or twice, their attributes too"},
    {WILDCARDS, "wildcards", NULL, "each MEMBER is a glob"},
    {EXCLUDE, "exclude", "GLOB", "leave out the members that match GLOB"},
    {'X', "exclude-from", "FILE", "leave out the members that match a glob in FILE"},
    {STRIP_COMPONENTS, "strip-components", "N", "remove the first N parts of each name"},
    {'k', "keep-old-files", NULL, "replace no file, and report each as an error"},
    {SKIP_OLD_FILES, "skip-old-files", NULL, "replace no file, and say nothing"},
    {MADE_DIRECTORY, "made-directory", NULL, NULL}, /* from vramctl to the daemon */
    COMMON_OPTIONS};

static const struct json_key json_keys[] = {
    {.key = "archive"}, {"members", .list = true}, {"output_dir", .option = "directory"}, {0}};

static int set_keep(struct selection_settings *settings, enum keep_old keep, struct error *error)
{
    if (settings->keep && settings->keep != keep)
        return error_set(error, -EINVAL, "give --keep-old-files or --skip-old-files, not both");
    settings->keep = (uint8_t)keep;
    return 0;
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct extract_options *own = extract_options(request);
    struct selection_settings *settings = &own->rules.settings;
    switch (key) {
    case 'C':
        request->output = value;
        return *value ? 0 : error_set(error, -EINVAL, "the name of the directory is empty");
    case EXCLUDE:
        return tar_exclusions_add(&own->rules.exclusions, value, error);
    case 'X':
        return archive_exclude_from(request, value, &own->rules.exclusions, error);
    case STRIP_COMPONENTS:
        return number_parse(value, 10, INT64_MAX, &settings->strip)
                   ? 0
                   : error_set(error, -EINVAL,
                               "--strip-components takes a whole number, not '%.99s'", value);
    case 'k':
    case SKIP_OLD_FILES:
        return set_keep(settings, key == 'k' ? KEEP_WITH_ERROR : KEEP_SILENTLY, error);
    default:
        own->made_directory |= key == MADE_DIRECTORY;
        settings->lists |= key == 't';
        settings->tests |= key == TEST;
        settings->wildcards |= key == WILDCARDS;
        settings->verbosity += key == 'v';
        return 0;
    }
}

static int finish(struct request *request, struct error *error)
{
    struct selection_rules *rules = &extract_options(request)->rules;
    rules->settings.verbosity += rules->settings.lists;
    if (!selection_makes_files(rules))
        request->output = NULL;
    else if (!request->output)
        request->output = ".";
    for (size_t i = 1; i < request->path_count; i++)
        words_add(&rules->names, request->paths[i]);
    request->path_count = min_u64(request->path_count, 1);
    if (rules->settings.wildcards && rules->names.length > TAR_PATTERNS_KIB * KIB)
        return error_set(error, -EINVAL, "the patterns are over the limit of %d KiB",
                         TAR_PATTERNS_KIB);
    return rules->names.failed ? error_no_memory(error) : 0;
}

static void free_options(void *opaque)
{
    struct extract_options *own = opaque;
    buf_free(&own->rules.names);
    buf_free(&own->rules.exclusions);
}

const struct operation operation_extract = {
    .name = "extract",
    .json_name = "archive.extract",
    .json_keys = json_keys,
    .synopsis = "[OPTION]... ARCHIVE [MEMBER]...",
    .summary = "unpack, list or test a zip, a tar or a compressed tar",
    .options = options,
    .command_file = true,
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct extract_options),
    .free_options = free_options,
    .apply = apply,
    .finish = finish,
};
