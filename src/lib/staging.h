/*
 * Transfers with memory that the daemon cannot reach: that of cudaMalloc or malloc, or an
 * allocation too large for OpenCL. The bytes pass through a small buffer of the same kind that it
 * can reach. Registering the buffer alone also keeps a large load from paying to register all of
 * its memory.
 */
#pragma once

#include "lib/memory.h"

/*
 * Gives this thread the sole use of the buffer until staging_end(), and makes it if need be. `fd`
 * is the file of the transfer. Returns NULL, with the reason, if an ordinary copy must be made.
 */
struct vramfs_memory *staging_begin(struct vramfs_memory *memory, int fd, struct error *reason);
void staging_end(struct vramfs_memory *memory);

/*
 * Copies between those ranges of the memory and the buffer, in which they lie end to end. Returns 0
 * or a negative errno.
 */
int staging_copy(const struct vramfs_memory *memory, const struct share_range *ranges, size_t count,
                 bool to_buffer, struct error *error);
