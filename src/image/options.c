/* The syntax of save and unmount. */
#include <errno.h>

#include "image/options.h"

enum {
    OPTION_SAVE = OPTION_HELP + 100,
    OPTION_IF_CHANGED,
    OPTION_WAIT,
};

static const struct option_spec save_specs[] = {
    {OPTION_IF_CHANGED, "if-changed", NULL, "leave an image alone that is up to date"},
    COMMON_OPTIONS,
};

static const struct option_spec unmount_specs[] = {
    {OPTION_SAVE, "save", "FILE", "first save to FILE too, as 'save' would"},
    {OPTION_WAIT, "wait", NULL, "wait for the processes that use the volume"},
    {'y', "yes", NULL, "do not ask before files are discarded"},
    COMMON_OPTIONS,
};

static int set_output(struct request *request, const char *path, struct error *error)
{
    if (request->output || !*path)
        return error_set(error, -EINVAL, "give the name of one file to save to");
    enum archive_format format = archive_format_of(path);
    save_options(request)->format = format ? format : ARCHIVE_TAR_LZ4;
    request->output = path;
    request->private_output = true;
    return 0;
}

static int finish_save(struct request *request, struct error *error)
{
    if (request->path_count > 2)
        return error_set(error, -EINVAL, "too many arguments; the form is: save MOUNT [FILE]");
    if (request->path_count < 2)
        return 0;
    if (save_options(request)->if_changed)
        return error_set(error, -EINVAL,
                         "--if-changed is for the volume's own image: leave out FILE");
    return set_output(request, request->paths[--request->path_count], error);
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    if (key == OPTION_SAVE)
        return set_output(request, value, error);
    struct save_options *options = save_options(request);
    options->if_changed |= key == OPTION_IF_CHANGED;
    options->wait |= key == OPTION_WAIT;
    options->yes |= key == 'y';
    return 0;
}

const struct operation operation_save = {
    .name = "save",
    .synopsis = "[MOUNT [FILE]]",
    .summary = "save the volume to its image, or to FILE: an archive by its ending, else an image",
    .options = save_specs,
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct save_options),
    .apply = apply,
    .finish = finish_save,
};

const struct operation operation_unmount = {
    .name = "unmount",
    .synopsis = "[OPTION]... [MOUNT]",
    .summary = "save the volume to any image that it has, and unmount it only if that worked",
    .options = unmount_specs,
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct save_options),
    .apply = apply,
};
