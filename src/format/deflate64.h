/*
 * Decompresses Deflate64, which Windows uses in a zip for files of several GB. It is Deflate
 * (RFC 1951) with a window of 64 KiB, two more distance codes, and 16 extra bits after length code
 * 285. zlib and libarchive cannot read it, and Debian 13 has no C library that can.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Both functions fail with a negative errno. */
struct deflate64_io {
    /* Points `data` at the next compressed bytes. Returns their number, which is 0 at the end. */
    ssize_t (*read)(void *context, const void **data);
    int (*write)(void *context, const void *data, size_t length);
    void *context;
};

/*
 * Decompresses to the end of the last block, and ignores what follows it. Fails with -EILSEQ for a
 * stream that is invalid or cut off, with -ENOMEM, or with the error of a function of `io`.
 */
int deflate64_decompress(const struct deflate64_io *io);
