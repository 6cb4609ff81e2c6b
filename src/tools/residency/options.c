#include "tools/residency/options.h"

#include <errno.h>

enum {
    OPTION_KEEP = OPTION_HELP + 1,
    OPTION_SLEEP,
    OPTION_SPILL,
};

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct residency_options *options = residency_options(request);
    options->keep |= key == OPTION_KEEP;
    options->sleep |= key == OPTION_SLEEP;
    if (key != OPTION_SPILL)
        return 0;
    options->spill = value;
    return *value == '/'
               ? 0
               : error_set(error, -EINVAL,
                           "the daemon opens the --spill folder, so give its absolute path");
}

/* A model in a Hugging Face cache is a folder of symlinks. */
static int finish_files(struct request *request, struct error *error)
{
    request->recursive = request->follow = true;
    return request->path_count ? 0 : error_set(error, -EINVAL, "give a file or a folder");
}

const struct operation operation_fetch = {
    .name = "fetch",
    .json_name = "fetch",
    .synopsis = "[OPTION]... PATH...",
    .summary = "bring files and folders onto the card, from the backing folder or the spill file",
    .options =
        (const struct option_spec[]){
            {OPTION_KEEP, "keep", NULL, "hold them there until they are evicted"}, COMMON_OPTIONS},
    .failure_status = 1,
    .options_bytes = sizeof(struct residency_options),
    .apply = apply,
    .finish = finish_files,
};

const struct operation operation_evict = {
    .name = "evict",
    .json_name = "evict",
    .synopsis = "PATH...",
    .summary = "take files and folders of a backed volume off the card",
    .options = (const struct option_spec[]){COMMON_OPTIONS},
    .failure_status = 1,
    .finish = finish_files,
};

static int finish_release(struct request *request, struct error *error)
{
    struct residency_options *options = residency_options(request);
    if (!request->path_count || request->path_count > 2)
        return error_set(error, -EINVAL,
                         "give a mount, and perhaps a size, as in 'release /mnt/vram 8G'");
    if (request->path_count == 1)
        return 0;
    request->path_count = 1;
    if (options->sleep)
        return error_set(error, -EINVAL, "--sleep releases everything: give no size");
    return size_spec_parse(request->paths[1], &options->size, error) ? -EINVAL : 0;
}

const struct operation operation_release = {
    .name = "release",
    .synopsis = "[OPTION]... [MOUNT] [SIZE]",
    .summary = "give the volume's device memory back, or that much of it; its files stay usable",
    .options = (const struct option_spec[]){{OPTION_SPILL, "spill", "DIR", "move the files to DIR"},
                                            {OPTION_SLEEP, "sleep", NULL,
                                             "prepare for a suspend, until 'reclaim --sleep'"},
                                            COMMON_OPTIONS},
    .failure_status = 1,
    .options_bytes = sizeof(struct residency_options),
    .apply = apply,
    .finish = finish_release,
};

const struct operation operation_reclaim = {
    .name = "reclaim",
    .synopsis = "[OPTION]... [MOUNT]",
    .summary = "take the device memory again that was released",
    .options =
        (const struct option_spec[]){{OPTION_SLEEP, "sleep", NULL, "undo only 'release --sleep'"},
                                     COMMON_OPTIONS},
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct residency_options),
    .apply = apply,
};
