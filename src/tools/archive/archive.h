/* Writes a view of a tree as an archive, to any output. docs/internals/formats.md has the layouts.
 */
#pragma once

#include "job/sink.h"
#include "tools/archive/options.h"

/*
 * Where the archive's bytes go. The callbacks are called as sink_write(), sink_copy() and
 * sink_flush() in job/sink.h are, and may explain a failure in `job->failure`.
 */
struct archive_output {
    int (*write)(void *context, const void *data, size_t length);
    int (*copy)(void *context, uint64_t address, uint64_t length); /* at most 41 MiB at once */
    int (*flush)(void *context);
    void *context;
};

struct archive_output archive_to_sink(struct sink *sink);

struct archive_order {
    enum archive_format format;
    /* Taken with `tree` set. An operand named "." gives the members "./", "./a" and so on. */
    const struct view *view;
    struct archive_output output;
    /* Optional, for a global pax header in a tar: key, value, key, value, NULL. */
    const char *const *global_records;

    /*
     * Optional: the file that the archive will replace. It is left out where it has the base name
     * `replaced_name` or, if that is NULL, under every name.
     */
    const struct inode *replaced;
    const char *replaced_name;

    /*
     * Optional: called for each entry that is left out, before anything is written. It gets a
     * negative errno or, if the cause is no error, 0 and a `reason`. Without this callback, an
     * entry with an error fails the whole archive.
     */
    int (*left_out)(struct job *job, const char *name, int error, const char *reason);
};

struct archive_totals {
    uint64_t members, content_bytes, archive_bytes;
};

/*
 * Writes and flushes the whole archive, adding to `job->done_bytes` on the way. It always fails if
 * part of a file cannot be read, with the file's name in `job->failure`, and if there is no member
 * at all.
 */
int archive_write(struct job *job, const struct archive_order *order,
                  struct archive_totals *totals);

/* Like archive_write(), for one file's bytes, compressed as that kind of tar is. */
int archive_compress(struct job *job, const struct store_file *file, enum archive_format format,
                     struct archive_output output);
