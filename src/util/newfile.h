/* A host file that appears under its name whole, or not at all. */
#pragma once

#include <sys/types.h>

#include "util/log.h"

struct newfile {
    int fd; /* write here */

    /* Private. */
    const char *path;
    char *directory;
    char *temporary; /* the name that it has meanwhile, if any */
};

/*
 * `mode` is before the umask, and `path` must last until newfile_close(), which is owed either way.
 * Where the filesystem allows, the file has no name until it is committed, so that not even a kill
 * leaves anything behind.
 */
int newfile_open(struct newfile *file, const char *path, mode_t mode, struct error *error);
int newfile_write(struct newfile *file, const void *data, size_t length, struct error *error);

/* Syncs it, renames it over `path`, and syncs the directory. */
int newfile_commit(struct newfile *file, struct error *error);
void newfile_close(struct newfile *file);
