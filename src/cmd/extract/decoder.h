/*
 * The compressors whose own libraries take them off. libarchive does not check gzip's CRC, cannot
 * give zstd a large window, and knows no LZ4 stream that starts with a skippable frame or a tiny
 * legacy one.
 */
#pragma once

#include "base/base.h"

/* Each moves on past the bytes that it has taken or made. */
struct decoder_buffers {
    const char *in;
    size_t in_bytes;
    char *out;
    size_t out_bytes;
};

enum decoder_step {
    DECODER_MORE,
    DECODER_FRAME_END, /* of a frame or a gzip member, whose checksum was right; another may follow
                        */
};

struct decoder {
    bool allows_trailing; /* its own program passes over other bytes after the last frame */

    /* Whether a frame starts there. */
    bool (*starts)(const char *bytes, size_t length);

    void *(*open)(void); /* NULL for lack of memory */
    void (*close)(void *state);

    /*
     * Is given at least DECODER_MAGIC_BYTES, unless the input ends first. Fails with -ENOMEM, or
     * with -EBADMSG and a `reason`, which is NULL if the input ran out.
     */
    int (*step)(void *state, struct decoder_buffers *buffers, const char **reason);
};

#define DECODER_MAGIC_BYTES 4
#define DECODER_SKIPPABLE_BYTES 8 /* the header of such a frame: its magic and its length */

/* NULL if those are the first bytes of none. */
const struct decoder *decoder_find(const char *bytes, size_t length);

/* zstd and LZ4 share these frames, so they do not tell which of the two follows. */
bool decoder_is_skippable(const char *bytes, size_t length);
