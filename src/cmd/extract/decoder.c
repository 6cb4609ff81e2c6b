#include "cmd/extract/decoder.h"

#include <errno.h>
#include <lz4.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/le.h"

#define GZIP_WINDOW_BITS (15 + 16)
#define LZ4_MAGIC 0x184d2204
#define LZ4_LEGACY_MAGIC 0x184c2102
#define LZ4_LEGACY_BLOCK_BYTES (8 << 20)
#define LZ4_LEGACY_COMPRESSED_BYTES LZ4_COMPRESSBOUND(LZ4_LEGACY_BLOCK_BYTES)

static void advance(struct decoder_buffers *buffers, size_t taken, size_t made)
{
    *buffers = (struct decoder_buffers){buffers->in + taken, buffers->in_bytes - taken,
                                        buffers->out + made, buffers->out_bytes - made};
}

static uint64_t magic_of(const char *bytes, size_t length)
{
    return length < DECODER_MAGIC_BYTES ? 0 : le_get(bytes, DECODER_MAGIC_BYTES);
}

bool decoder_is_skippable(const char *bytes, size_t length)
{
    return (magic_of(bytes, length) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool gzip_starts(const char *bytes, size_t length)
{
    return length >= 2 && !memcmp(bytes, "\x1f\x8b", 2);
}

static void *gzip_open(void)
{
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream && inflateInit2(stream, GZIP_WINDOW_BITS) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static void gzip_close(void *stream)
{
    inflateEnd(stream);
    free(stream);
}

static int gzip_step(void *state, struct decoder_buffers *buffers, const char **reason)
{
    z_stream *stream = state;
    stream->next_in = (const Bytef *)buffers->in;
    stream->avail_in = (uInt)buffers->in_bytes;
    stream->next_out = (Bytef *)buffers->out;
    stream->avail_out = (uInt)buffers->out_bytes;
    int code = inflate(stream, Z_NO_FLUSH);
    advance(buffers, buffers->in_bytes - stream->avail_in, buffers->out_bytes - stream->avail_out);
    if (code == Z_STREAM_END) {
        inflateReset(stream);
        return DECODER_FRAME_END;
    }
    *reason = stream->msg && !strcmp(stream->msg, "incorrect data check")
                  ? "wrong checksum (gzip's CRC-32)"
                  : stream->msg;
    return code == Z_OK ? DECODER_MORE : code == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

static bool zstd_starts(const char *bytes, size_t length)
{
    return magic_of(bytes, length) == ZSTD_MAGICNUMBER || decoder_is_skippable(bytes, length);
}

void *decoder_zstd_open(int window_log)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context && !ZSTD_isError(ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, window_log)))
        return context;
    ZSTD_freeDCtx(context);
    return NULL;
}

/* The largest window is 2 GiB, which the limit on the memory of vramfs-extract allows. */
static void *zstd_open(void)
{
    return decoder_zstd_open(ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
}

void decoder_zstd_close(void *context)
{
    ZSTD_freeDCtx(context);
}

int decoder_zstd_step(void *context, struct decoder_buffers *buffers, const char **reason)
{
    ZSTD_inBuffer in = {buffers->in, buffers->in_bytes, 0};
    ZSTD_outBuffer out = {buffers->out, buffers->out_bytes, 0};
    size_t hint = ZSTD_decompressStream(context, &out, &in);
    if (ZSTD_isError(hint)) {
        *reason = ZSTD_getErrorName(hint);
        ZSTD_ErrorCode code = ZSTD_getErrorCode(hint);
        return code == ZSTD_error_memory_allocation               ? -ENOMEM
               : code == ZSTD_error_frameParameter_windowTooLarge ? -EFBIG
                                                                  : -EBADMSG;
    }
    advance(buffers, in.pos, out.pos);
    return !hint ? DECODER_FRAME_END : in.pos || out.pos ? DECODER_MORE : -EBADMSG;
}

/*
 * The state for LZ4. liblz4 does not read the legacy frames of `lz4 -l`, so they are parsed here: a
 * magic, and then blocks that each follow their size.
 */
struct lz4 {
    LZ4F_dctx *context;
    bool in_modern, in_legacy;
    /* The size of the legacy block being read, and how much of it has come; 0 between blocks. */
    size_t compressed_bytes, gathered;
    /* The size of the last legacy block, and how much of it was output. */
    size_t plain_bytes, given;
    char compressed[LZ4_LEGACY_COMPRESSED_BYTES], plain[LZ4_LEGACY_BLOCK_BYTES];
};

static bool lz4_is_frame(const char *bytes, size_t length)
{
    return magic_of(bytes, length) == LZ4_MAGIC || magic_of(bytes, length) == LZ4_LEGACY_MAGIC;
}

static bool lz4_starts(const char *bytes, size_t length)
{
    return lz4_is_frame(bytes, length) || decoder_is_skippable(bytes, length);
}

static void *lz4_open(void)
{
    struct lz4 *lz4 = calloc(1, sizeof *lz4);
    if (lz4 && !LZ4F_isError(LZ4F_createDecompressionContext(&lz4->context, LZ4F_VERSION)))
        return lz4;
    free(lz4);
    return NULL;
}

static void lz4_close(void *state)
{
    struct lz4 *lz4 = state;
    LZ4F_freeDecompressionContext(lz4->context);
    free(lz4);
}

static int lz4_gather_block(struct lz4 *lz4, struct decoder_buffers *buffers, const char **reason)
{
    size_t part = min_u64(lz4->compressed_bytes - lz4->gathered, buffers->in_bytes);
    memcpy(lz4->compressed + lz4->gathered, buffers->in, part);
    advance(buffers, part, 0);
    if ((lz4->gathered += part) < lz4->compressed_bytes)
        return part ? DECODER_MORE : -EBADMSG;
    int made =
        LZ4_decompress_safe(lz4->compressed, lz4->plain, (int)lz4->gathered, sizeof lz4->plain);
    if (made < 0) {
        *reason = "a bad LZ4 block";
        return -EBADMSG;
    }
    lz4->plain_bytes = (size_t)made;
    lz4->compressed_bytes = lz4->gathered = lz4->given = 0;
    return DECODER_MORE;
}

/*
 * A legacy frame has no end mark: it ends with the input, or at a word that cannot be a block size.
 */
static int lz4_step_legacy(struct lz4 *lz4, struct decoder_buffers *buffers, const char **reason)
{
    if (lz4->given < lz4->plain_bytes) {
        size_t part = min_u64(lz4->plain_bytes - lz4->given, buffers->out_bytes);
        memcpy(buffers->out, lz4->plain + lz4->given, part);
        advance(buffers, 0, part);
        lz4->given += part;
        return DECODER_MORE;
    }
    if (lz4->compressed_bytes)
        return lz4_gather_block(lz4, buffers, reason);
    if (buffers->in_bytes && buffers->in_bytes < DECODER_MAGIC_BYTES)
        return -EBADMSG;
    uint64_t size = magic_of(buffers->in, buffers->in_bytes);
    lz4->in_legacy = size && size <= sizeof lz4->compressed;
    if (!lz4->in_legacy)
        return DECODER_FRAME_END;
    lz4->compressed_bytes = size;
    advance(buffers, DECODER_MAGIC_BYTES, 0);
    return DECODER_MORE;
}

static int lz4_step(void *state, struct decoder_buffers *buffers, const char **reason)
{
    struct lz4 *lz4 = state;
    if (!lz4->in_modern && !lz4->in_legacy &&
        magic_of(buffers->in, buffers->in_bytes) == LZ4_LEGACY_MAGIC) {
        advance(buffers, DECODER_MAGIC_BYTES, 0);
        lz4->in_legacy = true;
        return DECODER_MORE;
    }
    if (lz4->in_legacy)
        return lz4_step_legacy(lz4, buffers, reason);
    size_t taken = buffers->in_bytes, made = buffers->out_bytes;
    size_t hint = LZ4F_decompress(lz4->context, buffers->out, &made, buffers->in, &taken, NULL);
    if (LZ4F_isError(hint)) {
        const char *name = LZ4F_getErrorName(hint);
        *reason = strstr(name, "Checksum") ? "wrong checksum (LZ4's XXH32)" : name;
        return strstr(name, "allocation") ? -ENOMEM : -EBADMSG;
    }
    advance(buffers, taken, made);
    lz4->in_modern = hint != 0;
    return !hint ? DECODER_FRAME_END : taken || made ? DECODER_MORE : -EBADMSG;
}

const struct decoder *decoder_find(const char *bytes, size_t length)
{
    static const struct decoder gzip = {true, gzip_starts, gzip_open, gzip_close, gzip_step};
    static const struct decoder zstd = {false, zstd_starts, zstd_open, decoder_zstd_close,
                                        decoder_zstd_step};
    static const struct decoder lz4 = {true, lz4_starts, lz4_open, lz4_close, lz4_step};
    return gzip_starts(bytes, length)                    ? &gzip
           : magic_of(bytes, length) == ZSTD_MAGICNUMBER ? &zstd
           : lz4_is_frame(bytes, length)                 ? &lz4
                                                         : NULL;
}
