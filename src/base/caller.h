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
    /*
     * The inode number of the directory that the caller's paths start at and cannot leave, or 0 for
     * the root.
     */
    uint64_t folder;
};

/*
 * Copies a caller together with its list of groups. Returns 0 or -ENOMEM; caller_free() may be
 * called on the copy in either case.
 */
int caller_copy(struct caller *copy, const struct caller *caller);
void caller_free(struct caller *copy);

bool caller_in_group(const struct caller *caller, gid_t gid);
