/*
 * Decoders for gzip, zstd and LZ4 streams, each through the format's own library. libarchive is not
 * used for these: it does not check gzip's CRC, cannot give zstd a large window, and rejects an LZ4
 * stream that starts with a skippable frame or a tiny legacy one.
 */
#pragma once

#include "base/base.h"

/* A decoder's step advances `in` and `out` past the bytes that it has consumed and produced. */
struct decoder_buffers {
    const char *in;
    size_t in_bytes;
    char *out;
    size_t out_bytes;
};

enum decoder_step {
    DECODER_MORE,
    /* A frame or gzip member has ended with the right checksum; another may follow. */
    DECODER_FRAME_END,
};

struct decoder {
    bool allows_trailing; /* the format's own program ignores other bytes after the last frame */

    /* Whether a frame starts there. */
    bool (*starts)(const char *bytes, size_t length);

    void *(*open)(void); /* NULL for lack of memory */
    void (*close)(void *state);

    /*
     * Decodes some bytes, and returns an enum decoder_step. It must be given at least
     * DECODER_MAGIC_BYTES, unless the input ends first. Fails with -ENOMEM, with -EFBIG past a
     * limit on the window, or with -EBADMSG. The last two give a `reason`, which is NULL if the
     * input ran out.
     */
    int (*step)(void *state, struct decoder_buffers *buffers, const char **reason);
};

#define DECODER_MAGIC_BYTES 4
#define DECODER_SKIPPABLE_BYTES 8 /* the header of a skippable frame: its magic and its length */

/* Returns the decoder for a stream that starts with these bytes, or NULL. */
const struct decoder *decoder_find(const char *bytes, size_t length);

/*
 * Whether a skippable frame starts here. zstd and LZ4 share those, so one does not tell the format.
 */
bool decoder_is_skippable(const char *bytes, size_t length);

/* The parts of the zstd decoder, for one that takes windows of only up to 1 << window_log bytes. */
void *decoder_zstd_open(int window_log);
void decoder_zstd_close(void *context);
int decoder_zstd_step(void *context, struct decoder_buffers *buffers, const char **reason);
