/* The syntax of the operations that have few options. */
#include "proto/operations.h"

#include <errno.h>

static const struct option_spec no_options[] = {COMMON_OPTIONS};

const struct operation operation_stats = {
    .id = OPERATION_STATS,
    .name = "stats",
    .synopsis = "MOUNT",
    .summary = "print the figures of a volume",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_top = {
    .id = OPERATION_TOP,
    .name = "top",
    .synopsis = "MOUNT",
    .summary = "watch space, device memory, link traffic and jobs; q quits",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

static int finish_chunks(struct request *request, struct error *error)
{
    (void)error;
    request->json = true;
    return 0;
}

const struct operation operation_chunks = {
    .id = OPERATION_CHUNKS,
    .name = "chunks",
    .synopsis = "FILE",
    .summary = "print where a file lies on the device, as JSON",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
    .finish = finish_chunks,
};

const struct operation operation_jobs = {
    .id = OPERATION_JOBS,
    .name = "jobs",
    .synopsis = "MOUNT",
    .summary = "list your running and kept jobs, with their progress",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

static int finish_resize(struct request *request, struct error *error)
{
    if (request->path_count != 2)
        return error_set(error, -EINVAL, "give a mount and a size, as in 'resize /mnt/vram 8G'");
    request->path_count = 1;
    return size_spec_parse(request->paths[1], &request->size, error) ? -EINVAL : 0;
}

const struct operation operation_resize = {
    .id = OPERATION_RESIZE,
    .name = "resize",
    .synopsis = "MOUNT SIZE",
    .summary = "change how much a mounted volume can hold",
    .options = no_options,
    .failure_status = 1,
    .finish = finish_resize,
};

const struct operation operation_fsck = {
    .id = OPERATION_FSCK,
    .name = "fsck",
    .synopsis = "MOUNT",
    .summary = "check maps, reference counts and the allocator against each other",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};
