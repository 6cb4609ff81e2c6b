/* The credentials of the process that made a request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct caller {
    uid_t uid;
    gid_t gid;
    mode_t umask;
    const gid_t *groups; /* supplementary */
    size_t group_count;
    uint64_t folder; /* the directory that their paths start at and cannot leave; 0 for the root */
};

/* A copy with groups of its own. Fails with -ENOMEM; caller_free() is allowed either way. */
int caller_copy(struct caller *copy, const struct caller *caller);
void caller_free(struct caller *copy);

bool caller_in_group(const struct caller *caller, gid_t gid);
