/*
 * The daemon's request_loader, which fetches the files that options name, such as grep's -f. It
 * never opens a path on the host.
 */
#pragma once

#include "job/runner.h"

struct job_loader {
    struct request_loader loader;
    struct fs *fs;
    const struct job_order *order;
    size_t taken; /* how many of the order's attachments have been used */
};

/*
 * If the order has a list of attachments (files that the client read and sent along), the loader
 * hands those out in order. Otherwise it reads the files from the volume.
 */
void job_loader_init(struct job_loader *loader, struct fs *fs, const struct job_order *order);
