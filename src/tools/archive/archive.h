/* Writes a view of a tree as an archive, to anywhere. docs/formats.md has the layouts. */
#pragma once

#include "job/sink.h"
#include "tools/archive/options.h"

/* Each is called as its namesake in sink.h is, and may explain a failure in `job->failure`. */
struct archive_output {
    int (*write)(void *context, const void *data, size_t length);
    int (*copy)(void *context, uint64_t address, uint64_t length); /* of at most 41 MiB */
    int (*flush)(void *context);
    void *context;
};

struct archive_output archive_to_sink(struct sink *sink);

struct archive_order {
    enum archive_format format;
    const struct view *view; /* a `tree`. An operand called "." gives "./", "./a" and so on */
    struct archive_output output;
    const char *const *global_records; /* for tar: key, value, key, value, NULL. Optional */

    /* Optional: the file that the archive will replace, and its base name. It is left out. */
    const struct inode *replaced;
    const char *replaced_name;

    /*
     * Optional: told of each entry that is left out, before anything is written, with a negative
     * errno or, if that is no fault, with 0 and a `reason`. Without it, a fault fails the archive.
     */
    int (*left_out)(struct job *job, const char *name, int error, const char *reason);
};

struct archive_totals {
    uint64_t members, content_bytes, archive_bytes;
};

/*
 * Adds to `job->done_bytes`, and leaves nothing to flush. A range that cannot be read always fails
 * it, with the file's name in `job->failure`; so does having no member at all.
 */
int archive_write(struct job *job, const struct archive_order *order,
                  struct archive_totals *totals);
