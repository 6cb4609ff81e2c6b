/* Extracts a plain tar, or one that is compressed in pieces, on the device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "format/tar_reader.h"
#include "tools/extract/headers.h"
#include "tools/extract/kernels.h"
#include "tools/extract/pieces.h"

struct untar {
    struct extraction *extraction;
    struct piece_reader pieces;
    struct headers headers;

    struct tar_reader reader;
    bool in_body, ended;
    size_t run;        /* the index of the member's run that is being written */
    uint64_t run_done; /* bytes of that run written so far */
    /* The stream offset of the next byte that is needed, of a body or a header. */
    uint64_t position;
};

static int show_first_pass(void *context, struct round *round)
{
    const struct piece_reader *pieces = context;
    round->extraction->job->done_bytes = pieces->offset / 2;
    return 0;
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
    uint64_t length = min_u64(run.length - untar->run_done, untar->pieces.round.bytes - at);
    int status = extract_write(untar->extraction, run.offset + untar->run_done,
                               untar->pieces.round.address + at, length);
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
 * Handles a stream with less than a block left. The tars that vramfs compresses have an end marker,
 * so any other is left to the host.
 */
static int end_early(struct untar *untar)
{
    char rest[TAR_BLOCK_BYTES];
    struct error why;
    size_t length = sub_or_zero(untar->pieces.size, untar->position);
    if (untar->pieces.index)
        return -ENODATA;
    if (untar->in_body)
        return extract_damaged(untar->extraction, "it ends too soon");
    int status = length ? extract_read(untar->extraction, untar->position, rest, length) : 0;
    if (status || (status = tar_feed(&untar->reader, rest, length, &why)) == -ENOMEM)
        return status;
    if (status != TAR_MORE || !tar_may_end(&untar->reader, untar->pieces.size))
        return extract_damaged(untar->extraction, "it ends too soon");
    untar->ended = true;
    untar->extraction->warnings |= WARNING_NO_END_MARKER;
    return 0;
}

static bool has_enough(const struct untar *untar)
{
    return untar->position + (untar->in_body ? 1 : TAR_BLOCK_BYTES) <= untar->pieces.size;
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
    int status = pieces_decompress_from(&untar->pieces, untar->position);
    uint64_t start = untar->pieces.start;
    untar->headers = (struct headers){.round = &untar->pieces.round};
    while (!status && !untar->ended && untar->position < start + untar->pieces.round.bytes &&
           has_enough(untar) && (untar->in_body || !extract_queue_full(extraction)) &&
           !(status = job_stopped(extraction->job))) {
        uint32_t at = (uint32_t)(untar->position - start);
        status = untar->in_body ? copy_body(untar, at) : read_headers(untar, at);
    }
    round_end(&untar->pieces.round);
    bool twice = untar->pieces.round.codec == ROUND_DEFLATE;
    extraction->job->done_bytes =
        twice ? (extraction->archive->size + untar->pieces.offset) / 2 : untar->pieces.offset;
    return extract_commit(extraction, status);
}

static int run(struct untar *untar)
{
    struct piece_reader *pieces = &untar->pieces;
    enum round_codec codec = pieces->round.codec;
    int status = workspace_await_kernel(untar->extraction->job, &kernel_tar_headers);
    /* gzip has one checksum, at its end, and no file may be named before that is known to be right.
     */
    if (!status && codec == ROUND_DEFLATE) {
        status = pieces_read_rest(pieces, show_first_pass, pieces);
        pieces_rewind(pieces);
    }
    while (!status && !untar->ended)
        status = run_round(untar);
    if (status || codec == ROUND_PLAIN || codec == ROUND_DEFLATE)
        return status;
    pieces_skip_round(pieces);
    return pieces_read_rest(pieces, NULL, NULL);
}

/* The kernel that finds headers needs each round to start at a block. */
static bool is_cut_at_blocks(const struct piece_index *index)
{
    for (size_t piece = 0; index && index->lengths.length && piece < piece_count(index); piece++)
        if (piece_length(index, piece) % TAR_BLOCK_BYTES)
            return false;
    return true;
}

int extract_tar(struct extraction *extraction, const struct piece_index *index,
                enum piece_container container)
{
    if (!is_cut_at_blocks(index))
        return -ENODATA;
    struct untar *untar = calloc(1, sizeof *untar);
    if (!untar)
        return -ENOMEM;
    untar->extraction = extraction;
    int status = pieces_open(&untar->pieces, extraction, index, container);
    if (!status)
        status = run(untar);
    tar_reader_free(&untar->reader);
    free(untar);
    return status;
}
