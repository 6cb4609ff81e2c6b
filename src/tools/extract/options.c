/* The syntax of extract. Its directory is the request's `output`. */
#include <errno.h>

#include "tools/extract/options.h"

enum {
    MADE_DIRECTORY = OPTION_HELP + 1
};

static const struct option_spec options[] = {
    {'C', "directory", "DIR", "extract under DIR, which is made if it is missing"},
    {MADE_DIRECTORY, "made-directory", NULL, NULL}, /* from vramctl to the daemon */
    COMMON_OPTIONS};

static const struct json_key json_keys[] = {
    {.key = "archive"}, {"output_dir", .option = "directory"}, {0}};

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    if (key == MADE_DIRECTORY) {
        extract_options(request)->made_directory = true;
        return 0;
    }
    request->output = value;
    return *value ? 0 : error_set(error, -EINVAL, "the name of the directory is empty");
}

static int finish(struct request *request, struct error *error)
{
    (void)error;
    if (!request->output)
        request->output = ".";
    return 0;
}

const struct operation operation_extract = {
    .name = "extract",
    .json_name = "archive.extract",
    .json_keys = json_keys,
    .synopsis = "ARCHIVE [-C DIR]",
    .summary = "unpack a zip, a tar or a compressed tar",
    .options = options,
    .command_file = true,
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct extract_options),
    .apply = apply,
    .finish = finish,
};
