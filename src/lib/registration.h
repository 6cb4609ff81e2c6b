/* Registers memory with the daemon that serves a file, over the socket of proto/share.h. */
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
 * Otherwise `reason` says why the transfer must be an ordinary copy.
 */
bool registration_begin(struct vramfs_memory *memory, struct route route, struct share_token *token,
                        struct error *reason);
void registration_end(struct vramfs_memory *memory);

/*
 * Discards a registration whose token the daemon did not know, as when the volume has been mounted
 * again. The caller must not hold the memory's lock.
 */
void registration_forget(struct vramfs_memory *memory, struct route route,
                         const struct share_token *token);

/* Undoes all registrations of the memory. The caller must not hold its lock. */
void registration_forget_all(struct vramfs_memory *memory);
