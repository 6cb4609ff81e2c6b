/*
 * Decompresses a host file that is one LZ4 frame of independent blocks, on a few threads that read
 * ahead. It accepts only a frame whose completeness can be checked: one that vramfs wrote, with its
 * order sum, or one with a content checksum, as the lz4 program writes.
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

/*
 * Points `*data` at the next bytes, valid until the next call, and returns their count. Returns 0
 * at the end, once all checksums have been found right.
 */
ssize_t lz4_reader_next(struct lz4_reader *reader, const char **data, struct error *error);

/* NULL is allowed. */
void lz4_reader_close(struct lz4_reader *reader);
