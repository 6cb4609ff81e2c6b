#include "cmd/zgrep/formats.h"

#include <bzlib.h>
#include <errno.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>
#endif

#include "format/magic.h"
#include "format/piece_index.h"
#include "os/io.h"

#define XZ_MEMORY_BYTES ((1U << FORMATS_WINDOW_LOG) + MIB)
#define WRONG_CHECKSUM "wrong checksum"

static bool is_format(const char *program, const char *bytes, size_t length)
{
    const char *found = magic_compressor(bytes, length);
    return found && !strcmp(found, program) && !decoder_is_skippable(bytes, length);
}

/* Takes what is left of both buffers. No progress means that the input has run out. */
static int advance(struct decoder_buffers *buffers, size_t in_left, size_t out_left, bool ended)
{
    size_t taken = buffers->in_bytes - in_left, made = buffers->out_bytes - out_left;
    *buffers =
        (struct decoder_buffers){buffers->in + taken, in_left, buffers->out + made, out_left};
    return ended ? DECODER_FRAME_END : taken || made ? DECODER_MORE : -EBADMSG;
}

#ifdef HAVE_ISAL
static bool gzip_starts(const char *bytes, size_t length)
{
    return is_format("gzip", bytes, length);
}

static void *gzip_open(void)
{
    struct inflate_state *state = malloc(sizeof *state);
    if (state)
        isal_inflate_init(state);
    return state;
}

static int gzip_step(void *context, struct decoder_buffers *buffers, const char **reason)
{
    struct inflate_state *state = context;
    state->crc_flag = ISAL_GZIP;
    state->next_in = (uint8_t *)buffers->in;
    state->avail_in = (uint32_t)buffers->in_bytes;
    state->next_out = (uint8_t *)buffers->out;
    state->avail_out = (uint32_t)buffers->out_bytes;
    int code = isal_inflate(state);
    bool ended = state->block_state == ISAL_BLOCK_FINISH;
    int step = advance(buffers, state->avail_in, state->avail_out, ended);
    if (code != ISAL_DECOMP_OK) {
        *reason = code == ISAL_INCORRECT_CHECKSUM ? WRONG_CHECKSUM : "bad gzip data";
        return -EBADMSG;
    }
    if (ended)
        isal_inflate_reset(state);
    return step;
}
#endif

static bool zstd_starts(const char *bytes, size_t length)
{
    return is_format("zstd", bytes, length);
}

static void *zstd_open(void)
{
    return decoder_zstd_open(FORMATS_WINDOW_LOG);
}

static bool xz_starts(const char *bytes, size_t length)
{
    return is_format("xz", bytes, length);
}

static void xz_close(void *stream)
{
    lzma_end(stream);
    free(stream);
}

static void *xz_open(void)
{
    lzma_stream *stream = calloc(1, sizeof *stream);
    if (stream && lzma_stream_decoder(stream, XZ_MEMORY_BYTES, 0) == LZMA_OK)
        return stream;
    xz_close(stream);
    return NULL;
}

static int xz_step(void *context, struct decoder_buffers *buffers, const char **reason)
{
    lzma_stream *stream = context;
    stream->next_in = (const uint8_t *)buffers->in;
    stream->avail_in = buffers->in_bytes;
    stream->next_out = (uint8_t *)buffers->out;
    stream->avail_out = buffers->out_bytes;
    lzma_ret code = lzma_code(stream, LZMA_RUN);
    int step = advance(buffers, stream->avail_in, stream->avail_out, code == LZMA_STREAM_END);
    if (code == LZMA_STREAM_END)
        code = lzma_stream_decoder(stream, XZ_MEMORY_BYTES, 0);
    if (code == LZMA_OK || code == LZMA_BUF_ERROR)
        return step;
    *reason = "bad xz data";
    return code == LZMA_MEM_ERROR ? -ENOMEM : code == LZMA_MEMLIMIT_ERROR ? -EFBIG : -EBADMSG;
}

static bool bzip2_starts(const char *bytes, size_t length)
{
    return is_format("bzip2", bytes, length);
}

static void *bzip2_open(void)
{
    bz_stream *stream = calloc(1, sizeof *stream);
    if (stream && BZ2_bzDecompressInit(stream, 0, false) == BZ_OK)
        return stream;
    free(stream);
    return NULL;
}

static void bzip2_close(void *stream)
{
    BZ2_bzDecompressEnd(stream);
    free(stream);
}

static int bzip2_step(void *context, struct decoder_buffers *buffers, const char **reason)
{
    bz_stream *stream = context;
    stream->next_in = (char *)buffers->in;
    stream->avail_in = (unsigned)buffers->in_bytes;
    stream->next_out = buffers->out;
    stream->avail_out = (unsigned)buffers->out_bytes;
    int code = BZ2_bzDecompress(stream);
    int step = advance(buffers, stream->avail_in, stream->avail_out, code == BZ_STREAM_END);
    if (code == BZ_STREAM_END) {
        BZ2_bzDecompressEnd(stream);
        code = BZ2_bzDecompressInit(stream, 0, false);
    }
    if (code == BZ_OK)
        return step;
    *reason = "bad bzip2 data";
    return code == BZ_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

const struct decoder *formats_find(const char *bytes, size_t length)
{
    static const struct decoder decoders[] = {
#ifdef HAVE_ISAL
        {.starts = gzip_starts, .open = gzip_open, .close = free, .step = gzip_step},
#endif
        {.starts = zstd_starts,
         .open = zstd_open,
         .close = decoder_zstd_close,
         .step = decoder_zstd_step},
        {.starts = xz_starts, .open = xz_open, .close = xz_close, .step = xz_step},
        {.starts = bzip2_starts, .open = bzip2_open, .close = bzip2_close, .step = bzip2_step},
    };
    for (size_t i = 0; i < ARRAY_LEN(decoders); i++)
        if (decoders[i].starts(bytes, length))
            return &decoders[i];
    return decoder_find(bytes, length); /* LZ4, and gzip through zlib */
}

bool formats_may_start_with(char byte)
{
    return (byte & 0xf0) == 0x50 || (byte && strchr("\x1f\x28\x04\x02\375B", byte));
}

static int read_exactly(void *fd, uint64_t offset, void *data, size_t length)
{
    ssize_t got = io_transfer_at(*(int *)fd, false, data, length, offset);
    return got < 0 ? (int)got : (size_t)got < length ? -ENODATA : 0;
}

bool is_split_stream(int fd)
{
    struct stat st;
    struct piece_index index = {0};
    enum piece_container container;
    bool found = !fstat(fd, &st) &&
                 !piece_index_find(&index, &container, (uint64_t)st.st_size, read_exactly, &fd) &&
                 piece_index_is_regular(&index);
    piece_index_free(&index);
    return found;
}
