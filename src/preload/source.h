/*
 * Finds the file behind the source of a copy, and whether the source holds that file's bytes.
 *
 * The library keeps no descriptor between copies: the program could close it and reuse its number.
 * It opens the file again, by the path that the kernel gives for the mapping.
 */
#pragma once

#include <sys/types.h>

#include "preload/report.h"
#include "proto/share.h"

/* Whether the descriptor is of a regular file on a volume. */
bool source_is_on_volume(int fd);

/* Two reads of one range give the same bytes if this was equal before each. */
struct file_contents {
    dev_t volume;
    uint64_t inode;
    struct share_file_state state;
};

struct source {
    int fd;                        /* -1 if the file is not open */
    bool kept;                     /* the descriptor must stay open; see source.c */
    struct file_contents contents; /* `state` is set by source_prepare() */
    uint64_t offset;               /* in the file, of the first byte to copy */
};

/*
 * Opens the file that is mapped at those addresses, and returns ON_DEVICE if it could. Call
 * source_close() in any case.
 */
enum outcome source_open(struct source *source, struct byte_range addresses);

/*
 * Returns ON_DEVICE if the daemon will give the same bytes as those addresses hold now. For that,
 * any process's stores to shared mappings of the file may have to be written back first.
 */
enum outcome source_prepare(struct source *source, struct byte_range addresses);

/* Also tells the daemon how the copy ended, for `stats`. */
void source_close(struct source *source, enum outcome outcome, uint64_t bytes);
