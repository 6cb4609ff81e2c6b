/* Making memory known to the daemon of a file. */
#pragma once

#include <sys/types.h>

#include "lib/memory.h"

/* A file, and the part of the memory that it is to reach. */
struct route {
    int fd;
    dev_t volume;
    unsigned part;
};

/*
 * Registers the part if need be. On success the memory's lock is held until registration_end().
 * Otherwise `reason` says why there is no direct way.
 */
bool registration_begin(struct vramfs_memory *memory, struct route route, struct share_token *token,
                        struct error *reason);
void registration_end(struct vramfs_memory *memory);

/* For a token that the daemon did not know, as after a remount. The lock must not be held. */
void registration_forget(struct vramfs_memory *memory, struct route route,
                         const struct share_token *token);
