/* A request's output file, as vramctl sees it: on the mount, or written here from a stream. */
#pragma once

#include "base/newfile.h"
#include "lib/mount.h"

/* All zeros is none. */
struct output {
    struct binding binding; /* -EMEDIUMTYPE if it streams */

    /* Private. */
    char *real_path;
    struct newfile file;
    bool open;
    bool in_place; /* standard output, a pipe or a device */
};

/* For a job on the locator's first mount. "-" is standard output. Call output_close() either way.
 */
int output_open(struct output *output, struct locator *locator, const struct request *request,
                struct error *error);

/* Takes the contents of a CTL_FILE frame, or some; with no bytes, commits. */
int output_take(struct output *output, const void *data, size_t length, struct error *error);
void output_close(struct output *output);
