/*
 * Fills a volume's files as tightly as any history can have left them: equal chunks are shared,
 * with or without --dedup, and short ones get the least room. For one thread, before the mount
 * exists.
 */
#pragma once

#include "fs/fs.h"

/* What a volume needs as its `spare_bytes`: chunks land whole and raw before they shrink. */
#define RESTORE_SPARE_BYTES (8 * MIB)

struct restore;

/* Opens the spare to the volume. NULL without memory. */
struct restore *restore_begin(struct fs *fs);

/*
 * Gives a file the first `length` bytes of a chunk that is a hole so far, within its size. The rest
 * of that chunk stays zeros.
 */
int restore_chunk(struct restore *restore, struct inode *inode, uint64_t index, const char *data,
                  uint32_t length);

/* Closes the spare again: -ENOSPC if the files take more than the volume's size. */
int restore_finish(struct restore *restore);

/* Ends the leeway that metadata has had. NULL is allowed. */
void restore_free(struct restore *restore);
