/* The seek table of zstd's seekable format, which is the index of pieces in that container. */
#pragma once

#include "format/piece_index.h"

/* These are piece_index_write() and piece_index_read() for PIECES_IN_ZSTD. */
int seek_table_write(const struct piece_index *index, struct buf *out);
int seek_table_read(struct piece_index *index, uint64_t end, piece_read_fn *read, void *context);

/* Adds a frame of any program. Fails with -ENODATA past the limits on frames, or with -ENOMEM. */
int seek_table_add(struct piece_index *index, uint64_t size, uint64_t length);
