/* Extracts a plain tar, or a tar.lz4 or tar.gz that vramfs wrote, on the device. */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "format/tar_reader.h"
#include "tools/extract/headers.h"
#include "tools/extract/kernels.h"

#define LZ4_WORD 4

struct untar {
    struct extraction *extraction;
    const struct piece_index *index; /* NULL for a plain tar */
    uint64_t size;                   /* of the tar stream */
    uint64_t piece, offset; /* the round's first piece, and where its compressed bytes lie */
    struct round round;
    struct headers headers;

    struct tar_reader reader;
    bool in_body, ended;
    size_t run;        /* the index of the member's run that is being written */
    uint64_t run_done; /* bytes of that run written so far */
    /* The stream offset of the next byte that is needed, of a body or a header. */
    uint64_t position;
};

static uint32_t piece_length(const struct untar *untar, uint64_t piece)
{
    return (uint32_t)min_u64(untar->size - piece * PIECE_BYTES, PIECE_BYTES);
}

static uint32_t size_of(const struct untar *untar, uint64_t piece)
{
    return untar->index ? piece_size(untar->index, piece) : piece_length(untar, piece);
}

static uint64_t stride(const struct untar *untar, uint64_t piece)
{
    return (size_of(untar, piece) & ~PIECE_STORED) +
           (untar->round.codec == ROUND_LZ4 ? 2 * LZ4_WORD : 0);
}

static void rewind_pieces(struct untar *untar)
{
    enum round_codec codec = untar->round.codec;
    untar->piece = 0;
    untar->offset = codec == ROUND_LZ4       ? PIECE_LZ4_HEADER_BYTES + LZ4_WORD
                    : codec == ROUND_DEFLATE ? PIECE_GZIP_HEADER_BYTES
                                             : 0;
}

static void move_to(struct untar *untar, uint64_t piece)
{
    for (; untar->piece < piece; untar->piece++)
        untar->offset += stride(untar, untar->piece);
}

/* Runs a round from `piece` on. Call round_end() whether or not this succeeds. */
static int decompress_from(struct untar *untar, uint64_t piece)
{
    int status = round_begin(&untar->round);
    if (status)
        return status;
    move_to(untar, piece);
    for (uint64_t offset = untar->offset;
         piece * PIECE_BYTES < untar->size &&
         round_add(&untar->round, offset, size_of(untar, piece), piece_length(untar, piece));
         piece++)
        offset += stride(untar, piece);
    return round_run(&untar->round);
}

/* Decompresses from that piece to the end, only for the checksums. */
static int verify_from(struct untar *untar, uint64_t piece, uint32_t *crc)
{
    int status = 0;
    for (; !status && piece * PIECE_BYTES < untar->size; piece += untar->round.count) {
        status = decompress_from(untar, piece);
        for (uint32_t i = 0; !status && crc && i < untar->round.count; i++)
            *crc = round_crc(&untar->round, i, *crc);
        round_end(&untar->round);
        if (crc)
            untar->extraction->job->done_bytes = untar->offset / 2;
    }
    move_to(untar, status ? 0 : piece);
    return status;
}

/* gzip has one checksum, at its end, and no file may be named before that is known to be right. */
static int verify_gzip(struct untar *untar)
{
    uint32_t crc = 0, stated[2];
    char trailer[PIECE_DEFLATE_END_BYTES + sizeof stated];
    int status = verify_from(untar, 0, &crc);
    if (status ||
        (status = extract_read(untar->extraction, untar->offset, trailer, sizeof trailer)))
        return status;
    rewind_pieces(untar);
    memcpy(stated, trailer + PIECE_DEFLATE_END_BYTES, sizeof stated);
    if (memcmp(trailer, PIECE_DEFLATE_END, PIECE_DEFLATE_END_BYTES) != 0 ||
        le32toh(stated[1]) != (uint32_t)untar->size)
        return -ENODATA;
    return le32toh(stated[0]) == crc
               ? 0
               : extract_damaged(untar->extraction, "wrong checksum (gzip's CRC-32)");
}

static void end_body_if_whole(struct untar *untar)
{
    untar->in_body = untar->run < BUF_COUNT(&untar->reader.member.runs, struct member_run);
    if (untar->in_body)
        return;
    extract_end_body(untar->extraction);
    untar->position = untar->reader.position;
}

static int copy_body(struct untar *untar, uint32_t at)
{
    struct member_run run = BUF_ITEMS(&untar->reader.member.runs, struct member_run)[untar->run];
    uint64_t length = min_u64(run.length - untar->run_done, untar->round.bytes - at);
    int status = extract_write(untar->extraction, run.offset + untar->run_done,
                               untar->round.address + at, length);
    if (status)
        return status;
    untar->position += length;
    if ((untar->run_done += length) == run.length) {
        untar->run++;
        untar->run_done = 0;
    }
    end_body_if_whole(untar);
    return 0;
}

/*
 * Handles a stream with less than a block left. Only a plain tar may lack its end marker: those
 * that vramfs compresses always have one.
 */
static int end_early(struct untar *untar)
{
    char rest[TAR_BLOCK_BYTES];
    struct error why;
    size_t length = sub_or_zero(untar->size, untar->position);
    if (untar->index || untar->in_body)
        return extract_damaged(untar->extraction, "it ends too soon");
    int status = length ? extract_read(untar->extraction, untar->position, rest, length) : 0;
    if (status || (status = tar_feed(&untar->reader, rest, length, &why)) == -ENOMEM)
        return status;
    if (status != TAR_MORE || !tar_may_end(&untar->reader, untar->size))
        return extract_damaged(untar->extraction, "it ends too soon");
    untar->ended = true;
    untar->extraction->warnings |= WARNING_NO_END_MARKER;
    return 0;
}

static bool has_enough(const struct untar *untar)
{
    return untar->position + (untar->in_body ? 1 : TAR_BLOCK_BYTES) <= untar->size;
}

static int read_headers(struct untar *untar, uint32_t at)
{
    struct tar_reader *reader = &untar->reader;
    struct error why;
    const void *data = NULL;
    size_t length = 0;
    int status = headers_fetch(&untar->headers, at, &data, &length);
    if (status)
        return status;
    int event = tar_feed(reader, data, length, &why);
    if (event == -ENOTSUP || (event == -EBADMSG && !untar->position))
        return -ENODATA;
    if (event < 0) {
        struct job *job = untar->extraction->job;
        return error_set(&job->failure, event, "%.200s: %.400s", job->request.paths[0], why.text);
    }
    untar->position = reader->position;
    untar->ended = event == TAR_END;
    if (event != TAR_MEMBER || (status = extract_member(untar->extraction, &reader->member)))
        return status;
    untar->position = reader->body;
    untar->run = 0;
    end_body_if_whole(untar);
    return 0;
}

static int run_round(struct untar *untar)
{
    struct extraction *extraction = untar->extraction;
    if (!has_enough(untar))
        return end_early(untar);
    int status = decompress_from(untar, untar->position / PIECE_BYTES);
    uint64_t start = untar->piece * PIECE_BYTES;
    untar->headers = (struct headers){.round = &untar->round};
    while (!status && !untar->ended && untar->position < start + untar->round.bytes &&
           has_enough(untar) && (untar->in_body || !extract_queue_full(extraction)) &&
           !(status = job_stopped(extraction->job))) {
        uint32_t at = (uint32_t)(untar->position - start);
        status = untar->in_body ? copy_body(untar, at) : read_headers(untar, at);
    }
    round_end(&untar->round);
    bool twice = untar->round.codec == ROUND_DEFLATE;
    extraction->job->done_bytes =
        twice ? (extraction->archive->size + untar->offset) / 2 : untar->offset;
    return extract_commit(extraction, status);
}

static int run(struct untar *untar, enum round_codec codec)
{
    int status = round_prepare(&untar->round, untar->extraction, codec);
    rewind_pieces(untar);
    if (!status)
        status = workspace_await_kernel(untar->extraction->job, &kernel_tar_headers);
    if (!status && codec == ROUND_DEFLATE)
        status = verify_gzip(untar);
    while (!status && !untar->ended)
        status = run_round(untar);
    return status || codec != ROUND_LZ4
               ? status
               : verify_from(untar, untar->piece + untar->round.count, NULL);
}

int extract_tar(struct extraction *extraction, const struct piece_index *index,
                enum piece_container container)
{
    struct untar *untar = calloc(1, sizeof *untar);
    if (!untar)
        return -ENOMEM;
    untar->extraction = extraction;
    untar->index = index;
    untar->size = index ? index->plain_bytes : extraction->archive->size;
    int status = run(untar, !index                       ? ROUND_PLAIN
                            : container == PIECES_IN_LZ4 ? ROUND_LZ4
                                                         : ROUND_DEFLATE);
    tar_reader_free(&untar->reader);
    free(untar);
    return status;
}
