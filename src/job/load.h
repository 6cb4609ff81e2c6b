/* The daemon's ways to fetch the files that options name. Neither ever opens a host path. */
#pragma once

#include "job/runner.h"

struct job_loader {
    struct request_loader loader;
    struct fs *fs;
    const struct job_order *order;
    size_t taken; /* of the order's attachments */
};

/* Takes the order's attachments in turn if it has a list of them, and else reads the volume. */
void job_loader_init(struct job_loader *loader, struct fs *fs, const struct job_order *order);
