#include "stats/options.h"

static const struct option_spec no_options[] = {COMMON_OPTIONS};

const struct operation operation_stats = {
    .name = "stats",
    .synopsis = "MOUNT",
    .summary = "print the figures of a volume",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_top = {
    .name = "top",
    .synopsis = "MOUNT",
    .summary = "watch space, device memory, link traffic and jobs; q quits",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_jobs = {
    .name = "jobs",
    .synopsis = "MOUNT",
    .summary = "list your running and kept jobs, with their progress",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

const struct operation operation_mappings = {
    .name = "mappings",
    .synopsis = "MOUNT",
    .summary = "list the files whose device memory programs have mapped",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};
