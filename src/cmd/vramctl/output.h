/* A request's output file, as vramctl sees it: on the mount, or written here from a stream. */
#pragma once

#include "lib/mount.h"
#include "os/newfile.h"

/* All zeros means that the request has no output file. */
struct output {
    struct binding binding; /* -EMEDIUMTYPE if the daemon streams the file to us */

    /* Private. */
    ino_t replaced_ino; /* of the file that had the name before the job, or 0 */
    char *real_path;
    struct newfile file;
    bool open;
    bool in_place; /* standard output, a pipe or a device */
};

/*
 * Prepares the output of a job on the locator's first mount. "-" is standard output. Call
 * output_close() whether or not this succeeds. With no locator, `file` is always opened.
 */
int output_open(struct output *output, struct locator *locator, const struct request *request,
                struct error *error);

/* Writes all or part of a CTL_FILE frame to the file. A `length` of 0 commits the file. */
int output_take(struct output *output, const void *data, size_t length, struct error *error);
void output_close(struct output *output);

/* Whether the path is "-", or one such as /dev/stdout. */
bool output_names_descriptor(const char *path);
