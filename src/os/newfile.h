/* A host file that appears under its name whole, or not at all. */
#pragma once

#include <sys/types.h>

#include "base/log.h"

/*
 * Returns the file that a shell's redirection to `path` would write: an absolute path with symlinks
 * followed, even a symlink to a file that does not exist yet. The caller frees the result. Returns
 * NULL, with errno set, on failure.
 */
char *newfile_real_path(const char *path);

struct newfile {
    int fd; /* write here */

    /* Private. */
    const char *path;
    char *directory;
    bool sole;       /* opened with newfile_open_locked() */
    char *temporary; /* the file's name until it is committed, if it has one */
};

/*
 * Starts a file that newfile_commit() will put at `path`. The umask is applied to `mode`. Call
 * newfile_close() whether or not this succeeds, and keep `path` valid until then. Where the
 * filesystem allows, the file has no name until it is committed, so that not even SIGKILL leaves
 * anything behind.
 */
int newfile_open(struct newfile *file, const char *path, mode_t mode, struct error *error);

/*
 * Like newfile_open(), for a caller that holds a lock on `path` and so is its sole writer. If a
 * temporary name is needed, it is always `path` with this ending, so that a file left behind by a
 * killed process is replaced the next time.
 */
#define NEWFILE_LOCKED_SUFFIX ".vramfs-new"
int newfile_open_locked(struct newfile *file, const char *path, mode_t mode, struct error *error);

int newfile_write(struct newfile *file, const void *data, size_t length, struct error *error);

/* Syncs the file, renames it over `path`, and syncs the directory. */
int newfile_commit(struct newfile *file, struct error *error);

/* Frees everything. A file that was not committed is removed. */
void newfile_close(struct newfile *file);
