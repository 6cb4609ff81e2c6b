/* A host file that appears under its name whole, or not at all. */
#pragma once

#include <sys/types.h>

#include "base/log.h"

/*
 * Where a shell's redirection to `path` would write: absolute, with symlinks followed, also one to
 * a file that does not exist yet. The caller frees it. NULL with errno set on failure.
 */
char *newfile_real_path(const char *path);

struct newfile {
    int fd; /* write here */

    /* Private. */
    const char *path;
    char *directory;
    bool sole;
    char *temporary; /* the name that it has meanwhile, if any */
};

/*
 * `mode` is before the umask, and `path` must last until newfile_close(), which is owed either way.
 * Where the filesystem allows, the file has no name until it is committed, so that not even a kill
 * leaves anything behind.
 */
int newfile_open(struct newfile *file, const char *path, mode_t mode, struct error *error);

/*
 * The same for a caller that holds a lock on `path`. Any name that it needs meanwhile is always
 * that with this ending, so that what a kill leaves behind is replaced the next time.
 */
#define NEWFILE_SOLE_ENDING ".vramfs-new"
int newfile_open_sole(struct newfile *file, const char *path, mode_t mode, struct error *error);

int newfile_write(struct newfile *file, const void *data, size_t length, struct error *error);

/* Syncs it, renames it over `path`, and syncs the directory. */
int newfile_commit(struct newfile *file, struct error *error);
void newfile_close(struct newfile *file);
