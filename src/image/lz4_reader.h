/*
 * Decompresses a host file that is one LZ4 frame of independent blocks, ahead of its reader, on a
 * few threads. Only a frame whose completeness can be checked is taken: ours, with its order sum,
 * or one with a content checksum, as the lz4 program writes.
 *
 * Failures are -EBADMSG for damage, -ENOTSUP for another kind of file, or the errno of a read.
 * `error` gets a clause such as "block 7 has a wrong checksum".
 */
#pragma once

#include <sys/types.h>

#include "base/log.h"

struct lz4_reader;

/* `fd` must stay open. Call lz4_reader_close() either way. */
int lz4_reader_open(int fd, uint64_t size, struct lz4_reader **out, struct error *error);

/* The next bytes, valid until the next call, and their count; 0 once all has been checked. */
ssize_t lz4_reader_next(struct lz4_reader *reader, const char **data, struct error *error);

/* NULL is allowed. */
void lz4_reader_close(struct lz4_reader *reader);
