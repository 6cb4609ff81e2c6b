/*
 * Helper processes. Work that could crash, or use unbounded memory or time, runs in a child with
 * the caller's rights, so that it cannot take the daemon down.
 */
#pragma once

#include <sys/types.h>

#include "base/base.h"

#define CHILD_PASSED_FD 3

/* A zeroed struct means that no child is running. */
struct child {
    pid_t pid;
    int socket; /* connected to the child's standard input */
};

/*
 * Starts the program at `path`. The child gets no terminal, no environment but LD_LIBRARY_PATH, and
 * none of our descriptors but `passed`, which it finds as CHILD_PASSED_FD. `passed` must be -1, for
 * none, or above CHILD_PASSED_FD. Returns 0 or a negative errno.
 */
int child_start(struct child *child, const char *path, char *const arguments[], int passed);

/* Kills the child and returns its wait status, as waitpid() gives it. */
int child_stop(struct child *child);

struct child_rights {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
};

/*
 * Call this in the child. It limits the child's resources, switches to `rights` if they are not
 * NULL and the child runs as root, and asks for `death_signal` when the thread that started the
 * child ends. Returns false, with errno set, on failure.
 */
bool child_confine(pid_t parent, const struct child_rights *rights, int death_signal);
