#include "image/lz4_frame.h"

#include <errno.h>
#include <inttypes.h>
#include <lz4.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/le.h"

#define MAGIC 0x184d2204U
#define WORD_BYTES 4U
#define DESCRIPTOR_AT 4U
#define CONTENT_SIZE_BYTES 8U
#define LEAST_BLOCK_CODE 4U

enum {
    FLAG_CONTENT_SUM = 0x04,
    FLAG_CONTENT_SIZE = 0x08,
    FLAG_BLOCK_SUMS = 0x10,
    FLAGS_REQUIRED = 0x60, /* version 1, independent blocks, no dictionary */
};

static int read_exactly(void *context, uint64_t offset, void *data, size_t length)
{
    const struct lz4_frame *frame = context;
    for (size_t done = 0; done < length;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(frame->fd, (char *)data + done, length - done, (off_t)(offset + done)));
        if (got <= 0)
            return got ? -errno : -EBADMSG;
        done += (size_t)got;
    }
    return 0;
}

static int explain_read(int status, struct error *error)
{
    return error_set(error, status, "%s",
                     status == -EBADMSG ? "it is truncated" : strerror(-status));
}

static int fetch(const struct lz4_frame *frame, uint64_t offset, void *data, size_t length,
                 struct error *error)
{
    int status = read_exactly((void *)frame, offset, data, length);
    return status ? explain_read(status, error) : 0;
}

static int read_header(struct lz4_frame *frame, struct error *error)
{
    uint8_t header[PIECE_LZ4_HEADER_BYTES + CONTENT_SIZE_BYTES] = {0};
    int status = fetch(frame, 0, header, min_u64(sizeof header, frame->size), error);
    if (status)
        return status;
    if (frame->size >= WORD_BYTES && le_get(header, WORD_BYTES) != MAGIC)
        return error_set(error, -ENOTSUP, "it does not start as an LZ4 file does");
    unsigned flags = header[DESCRIPTOR_AT], block_code = header[DESCRIPTOR_AT + 1] >> 4 & 7;
    frame->offset = PIECE_LZ4_HEADER_BYTES + (flags & FLAG_CONTENT_SIZE ? CONTENT_SIZE_BYTES : 0);
    if (frame->size < frame->offset)
        return explain_read(-EBADMSG, error);
    uint32_t sum = XXH32(header + DESCRIPTOR_AT, frame->offset - DESCRIPTOR_AT - 1, 0);
    if ((uint8_t)(sum >> 8) != header[frame->offset - 1] || block_code < LEAST_BLOCK_CODE)
        return error_set(error, -EBADMSG, "its LZ4 header has a wrong checksum");
    if ((flags & ~(unsigned)(FLAG_CONTENT_SUM | FLAG_CONTENT_SIZE | FLAG_BLOCK_SUMS)) !=
        FLAGS_REQUIRED)
        return error_set(error, -ENOTSUP, "its LZ4 blocks are linked or need a dictionary");
    frame->block_bytes = 1U << (8 + 2 * block_code);
    frame->block_sums = flags & FLAG_BLOCK_SUMS;
    frame->content_sum = flags & FLAG_CONTENT_SUM;
    return 0;
}

int lz4_frame_open(struct lz4_frame *frame, int fd, uint64_t size, struct error *error)
{
    *frame = (struct lz4_frame){.fd = fd, .size = size};
    int status = read_header(frame, error);
    if (status || frame->content_sum)
        return status;
    if (!frame->block_sums)
        return error_set(error, -ENOTSUP, "it has no checksums");
    status = piece_index_read(&frame->index, PIECES_IN_LZ4, size, read_exactly, frame);
    frame->indexed = !status;
    return status && status != -ENODATA ? explain_read(status, error) : 0;
}

void lz4_frame_close(struct lz4_frame *frame)
{
    piece_index_free(&frame->index);
}

static int bad_block(uint64_t block, const char *fault, struct error *error)
{
    return error_set(error, -EBADMSG, "block %" PRIu64 " %s", block, fault);
}

static uint64_t framed_bytes(const struct lz4_frame *frame, uint32_t word)
{
    return (uint64_t)WORD_BYTES + (word & ~PIECE_STORED) + (frame->block_sums ? WORD_BYTES : 0);
}

/*
 * Checks a block's size word. The order sum shows only that some block is missing or out of place;
 * comparing with the index may tell which.
 */
static int check_word(const struct lz4_frame *frame, uint32_t word, struct error *error)
{
    uint64_t block = frame->blocks;
    if ((word & ~PIECE_STORED) > frame->block_bytes)
        return bad_block(block, "has an impossible size", error);
    if (frame->indexed &&
        word != (block < piece_count(&frame->index) ? piece_size(&frame->index, block) : 0))
        return bad_block(block, "is not the one that the index lists", error);
    return 0;
}

/* Reads the trailer. Nothing but the index may follow, since the next save would lose it. */
static int read_end(struct lz4_frame *frame, struct error *error)
{
    uint8_t trailer[PIECE_LZ4_TRAILER_BYTES];
    size_t length = frame->content_sum ? 2 * WORD_BYTES : sizeof trailer;
    int status = fetch(frame, frame->offset, trailer, length, error);
    if (status)
        return status;
    frame->stated_sum = (uint32_t)le_get(trailer + length - WORD_BYTES, WORD_BYTES);
    if (!frame->content_sum && memcmp(trailer, PIECE_LZ4_END, PIECE_LZ4_END_BYTES) != 0)
        return error_set(error, -EBADMSG, "it has no checksum of the whole");
    if (!frame->content_sum && !frame->indexed && frame->blocks <= PIECE_INDEX_MAX_PIECES)
        return error_set(error, -EBADMSG, "it is truncated, or its index does not fit its blocks");
    if (!frame->indexed && frame->offset + length != frame->size)
        return error_set(error, -EBADMSG, "other bytes follow its LZ4 frame");
    return 0;
}

int lz4_frame_advance(struct lz4_frame *frame, struct lz4_span *span, struct error *error)
{
    *span = (struct lz4_span){.offset = frame->offset, .first_block = frame->blocks};
    while (frame->blocks - span->first_block < LZ4_SPAN_BYTES / frame->block_bytes) {
        uint8_t bytes[2 * WORD_BYTES]; /* the checksum of the block before, and this one's size */
        int status = fetch(frame, frame->offset - WORD_BYTES, bytes, sizeof bytes, error);
        if (status)
            return status;
        if (frame->blocks && !frame->content_sum)
            frame->order_sum =
                piece_order_sum(frame->order_sum, (uint32_t)le_get(bytes, WORD_BYTES));
        uint32_t word = (uint32_t)le_get(bytes + WORD_BYTES, WORD_BYTES);
        status = check_word(frame, word, error);
        span->last = !word;
        if (status || span->last)
            return status ? status : read_end(frame, error);
        span->length += framed_bytes(frame, word);
        frame->offset += framed_bytes(frame, word);
        frame->blocks++;
    }
    return 0;
}

/* Returns the decompressed bytes, or a negative number. */
static int decompress_block(uint32_t word, const char *block, char *plain, uint64_t room)
{
    uint32_t size = word & ~PIECE_STORED;
    if (!(word & PIECE_STORED))
        return LZ4_decompress_safe(block, plain, (int)size, (int)room);
    if (size > room)
        return -1;
    memcpy(plain, block, size);
    return (int)size;
}

int lz4_frame_decompress(const struct lz4_frame *frame, struct lz4_span span, char *compressed,
                         char *plain, struct error *error)
{
    int status = fetch(frame, span.offset, compressed, span.length, error);
    if (status)
        return status;
    uint64_t made = 0;
    for (uint64_t at = 0, block = span.first_block; at < span.length; block++) {
        uint64_t left = span.length - at;
        uint32_t word = left < WORD_BYTES ? 0 : (uint32_t)le_get(compressed + at, WORD_BYTES);
        if (framed_bytes(frame, word) > left)
            return bad_block(block, "changed while it was read", error);
        const char *bytes = compressed + at + WORD_BYTES;
        uint32_t size = word & ~PIECE_STORED;
        if (frame->block_sums && XXH32(bytes, size, 0) != le_get(bytes + size, WORD_BYTES))
            return bad_block(block, "has a wrong checksum", error);
        int length = decompress_block(word, bytes, plain + made,
                                      min_u64(frame->block_bytes, LZ4_SPAN_BYTES - made));
        if (length < 0)
            return bad_block(block, "cannot be unpacked", error);
        made += (uint64_t)length;
        at += framed_bytes(frame, word);
    }
    return (int)made;
}
