#include "cmd/zgrep/feed.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/le.h"
#include "cmd/zgrep/formats.h"
#include "os/io.h"

/* Both stay in a core's own cache. */
#define INPUT_BYTES (256 * KIB)
#define TEXT_BYTES (256 * KIB)

/* ISA-L must get a gzip header whole, and its extra field alone may have 64 KiB. */
#define HEADER_BYTES (72 * KIB)

struct feed {
    int from, to;
    struct sieve sieve;
    struct decoder_buffers at; /* the input not yet used, and the room left in `text` */
    bool input_ended;
    const struct decoder *decoder;
    void *state;
    const char *reason; /* for -EBADMSG; NULL if the input ran out */
    char input[INPUT_BYTES], text[TEXT_BYTES];
};

/* Reads until there are `wanted` bytes or no more. Fails with -EPIPE once the reader has left. */
static int fill(struct feed *feed, size_t wanted)
{
    struct decoder_buffers *at = &feed->at;
    while (at->in_bytes < wanted && !feed->input_ended) {
        struct pollfd ends[] = {{feed->from, POLLIN, 0}, {feed->to, 0, 0}};
        if (TEMP_FAILURE_RETRY(poll(ends, ARRAY_LEN(ends), -1)) < 0)
            return -errno;
        if (ends[1].revents)
            return -EPIPE;
        at->in = memmove(feed->input, at->in, at->in_bytes);
        ssize_t got = TEMP_FAILURE_RETRY(
            read(feed->from, feed->input + at->in_bytes, INPUT_BYTES - at->in_bytes));
        if (got < 0)
            return -errno;
        at->in_bytes += (size_t)got;
        feed->input_ended = !got;
    }
    return 0;
}

static void consume(struct feed *feed, size_t bytes)
{
    feed->at.in += bytes;
    feed->at.in_bytes -= bytes;
}

/* Empties `text`, but for an unfinished line that the sieve will need whole. */
static int flush(struct feed *feed, bool last)
{
    size_t length = TEXT_BYTES - feed->at.out_bytes, done = length, kept = length;
    if (feed->sieve.length && length) {
        const char *line_end = memrchr(feed->text, '\n', length);
        /* grep must see the NUL that makes a file binary. */
        if (!line_end || memchr(feed->text, '\0', length)) {
            feed->sieve.length = 0;
        } else {
            done = (size_t)(line_end + 1 - feed->text);
            kept = sieve_apply(&feed->sieve, feed->text, done);
        }
    }
    int status = io_write_all(feed->to, feed->text, kept);
    memmove(feed->text, feed->text + done, length - done);
    feed->at.out = feed->text + length - done;
    feed->at.out_bytes = TEXT_BYTES - (length - done);
    return status || !last ? status : io_write_all(feed->to, feed->text, length - done);
}

static int copy_plain(struct feed *feed)
{
    int status = 0;
    while (!status && feed->at.in_bytes) {
        status = io_write_all(feed->to, feed->at.in, feed->at.in_bytes);
        consume(feed, feed->at.in_bytes);
        if (!status)
            status = fill(feed, 1);
    }
    return status;
}

static int skip_frame(struct feed *feed)
{
    if (feed->at.in_bytes < DECODER_SKIPPABLE_BYTES)
        return -EBADMSG;
    uint64_t left = DECODER_SKIPPABLE_BYTES + le_get(feed->at.in + DECODER_MAGIC_BYTES, 4);
    while (left) {
        int status = fill(feed, 1);
        size_t part = min_u64(left, feed->at.in_bytes);
        if (status || !part)
            return status ? status : -EBADMSG;
        consume(feed, part);
        left -= part;
    }
    return 0;
}

static int use_decoder(struct feed *feed, const struct decoder *decoder)
{
    if (decoder == feed->decoder)
        return 0;
    if (feed->state)
        feed->decoder->close(feed->state);
    feed->decoder = decoder;
    feed->state = decoder ? decoder->open() : NULL;
    return decoder && !feed->state ? -ENOMEM : 0;
}

static int decode_frame(struct feed *feed)
{
    const struct decoder *decoder = formats_find(feed->at.in, feed->at.in_bytes);
    if (!decoder) {
        feed->reason = "other bytes follow the compressed data";
        return -EBADMSG;
    }
    int status = use_decoder(feed, decoder);
    while (status == DECODER_MORE) {
        status = feed->at.out_bytes ? 0 : flush(feed, false);
        if (!status)
            status = fill(feed, DECODER_MAGIC_BYTES);
        if (!status)
            status = decoder->step(feed->state, &feed->at, &feed->reason);
    }
    return status == DECODER_FRAME_END ? 0 : status;
}

/* xz and tape archives pad their streams with zeros. */
static int decode_frames(struct feed *feed)
{
    int status;
    while (!(status = fill(feed, HEADER_BYTES)) && feed->at.in_bytes) {
        if (!*feed->at.in)
            consume(feed, 1);
        else if (decoder_is_skippable(feed->at.in, feed->at.in_bytes))
            status = skip_frame(feed);
        else
            status = decode_frame(feed);
        if (status)
            break;
    }
    int flushed = flush(feed, true);
    return status ? status : flushed;
}

/* A short line from a terminal or a pipe should not have to wait for the next. */
static int feed_all(struct feed *feed)
{
    int status = fill(feed, 1);
    if (!status && feed->at.in_bytes && formats_may_start_with(*feed->at.in))
        status = fill(feed, MAGIC_BYTES);
    if (status)
        return status;
    return magic_compressor(feed->at.in, feed->at.in_bytes) ? decode_frames(feed)
                                                            : copy_plain(feed);
}

static int explain(int status, const char *reason, struct error *error)
{
    if (!status || status == -EPIPE)
        return 0;
    if (status == -EFBIG)
        return error_set(error, status,
                         "it was compressed with a window of over %u MiB; decompress it first",
                         (1U << FORMATS_WINDOW_LOG) >> 20);
    if (status == -EBADMSG)
        return error_set(error, status, "the compressed file is damaged: %s",
                         reason ? reason : "it is cut off");
    return error_set(error, status, "%s", strerror(-status));
}

int feed_text(int from, int to, struct sieve sieve, struct error *error)
{
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return error_no_memory(error);
    feed->from = from;
    feed->to = to;
    feed->sieve = sieve;
    feed->at = (struct decoder_buffers){feed->input, 0, feed->text, TEXT_BYTES};
    int status = feed_all(feed);
    status = explain(status, feed->reason, error);
    use_decoder(feed, NULL);
    free(feed);
    return status;
}
