#include "tools/volume/options.h"

#include <errno.h>

static const struct option_spec no_options[] = {COMMON_OPTIONS};

static int finish_chunks(struct request *request, struct error *error)
{
    (void)error;
    request->json = true;
    return 0;
}

const struct operation operation_chunks = {
    .name = "chunks",
    .synopsis = "FILE",
    .summary = "print where a file lies on the device, as JSON",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
    .finish = finish_chunks,
};

static int finish_resize(struct request *request, struct error *error)
{
    if (request->path_count != 2)
        return error_set(error, -EINVAL, "give a mount and a size, as in 'resize /mnt/vram 8G'");
    request->path_count = 1;
    return size_spec_parse(request->paths[1], resize_size(request), error) ? -EINVAL : 0;
}

const struct operation operation_resize = {
    .name = "resize",
    .synopsis = "[MOUNT] SIZE",
    .summary = "change how much a mounted volume can hold",
    .options = no_options,
    .failure_status = 1,
    .options_bytes = sizeof(struct size_spec),
    .finish = finish_resize,
};

const struct operation operation_fsck = {
    .name = "fsck",
    .synopsis = "[MOUNT]",
    .summary = "check maps, reference counts and the allocator against each other",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};
