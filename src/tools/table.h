/* The table of all commands that the daemon runs, for vramctl and for the files under /.vramfs. */
#pragma once

#include "proto/request.h"

/*
 * To add a tool, add its folder and a row here. For a row X(NAME), the folder defines
 *
 * - `operation_NAME` in options.c, which says how the command line is read; and
 * - `job_NAME`, which does the work and lists the folder's kernels.
 */
#define OPERATIONS(X)                                                                              \
    X(grep)                                                                                        \
    X(hash)                                                                                        \
    X(encode)                                                                                      \
    X(decode)                                                                                      \
    X(archive)                                                                                     \
    X(extract)                                                                                     \
    X(compress)                                                                                    \
    X(decompress)                                                                                  \
    X(save)                                                                                        \
    X(unmount)                                                                                     \
    X(stats)                                                                                       \
    X(top)                                                                                         \
    X(chunks)                                                                                      \
    X(jobs)                                                                                        \
    X(mappings)                                                                                    \
    X(fetch)                                                                                       \
    X(evict)                                                                                       \
    X(release)                                                                                     \
    X(reclaim)                                                                                     \
    X(resize)                                                                                      \
    X(fsck)

#define OPERATION_NUMBER(name) OPERATION_NUMBER_##name,
enum {
    OPERATIONS(OPERATION_NUMBER) OPERATION_COUNT
};
#undef OPERATION_NUMBER

/* table.c, which clients link too. */

extern const struct operation *const operations[OPERATION_COUNT];

/* Returns NULL if no operation has that name. */
const struct operation *operation_find(const char *name);

/* table_jobs.c, which only the daemon links. */

struct device;
struct job_type;

const struct job_type *job_type_of(const struct operation *operation);

/* Makes the kernels of all tools known to the device. Call it before device_compile(). */
void tools_add_kernels(struct device *device);
