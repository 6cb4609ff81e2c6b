/* Processes that do what could crash or take without bound, with a caller's rights. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

#define CHILD_PASSED_FD 3

/* All zeros is none. */
struct child {
    pid_t pid;
    int socket; /* to its standard input */
};

/*
 * It gets no environment, terminal or other descriptor, but for `passed` unless that is -1, which
 * must otherwise be above CHILD_PASSED_FD. Returns a negative errno.
 */
int child_start(struct child *child, const char *path, char *const arguments[], int passed);

/* Kills it, and returns how it ended, as waitpid() tells. */
int child_stop(struct child *child);

struct child_rights {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    size_t group_count;
};

/*
 * In the child: limits its resources, takes on the rights if there are any and it is root, and asks
 * for `death_signal` when the thread that started it ends. False with errno set.
 */
bool child_confine(pid_t parent, const struct child_rights *rights, int death_signal);
