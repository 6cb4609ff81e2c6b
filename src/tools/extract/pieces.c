#include "tools/extract/pieces.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "format/seek_table.h"

/* Finding the pieces */

#define WALK_BYTES (4 * PIECE_MAX_FRAME_BYTES)

/* Adds the frames that are whole in those bytes, but at least one. Returns their total size. */
static ssize_t add_frames(struct piece_index *index, const char *bytes, size_t length)
{
    size_t at = 0;
    for (size_t size; at < length; at += size) {
        if (ZSTD_isError(size = ZSTD_findFrameCompressedSize(bytes + at, length - at)))
            break;
        int status = seek_table_add(index, size, ZSTD_getFrameContentSize(bytes + at, size));
        if (status)
            return status;
    }
    return at ? (ssize_t)at : -ENODATA;
}

static int walk_frames(struct extraction *extraction, struct piece_index *index)
{
    char *bytes = malloc(WALK_BYTES);
    ssize_t status = bytes ? 0 : -ENOMEM;
    while (status >= 0 && (index->start += (uint64_t)status) < extraction->archive->size) {
        size_t length = min_u64(extraction->archive->size - index->start, WALK_BYTES);
        if (!(status = extract_read(extraction, index->start, bytes, length)))
            status = add_frames(index, bytes, length);
    }
    free(bytes);
    return status < 0 ? (int)status : piece_count(index) > 1 ? 0 : -ENODATA;
}

int pieces_find(struct extraction *extraction, struct piece_index *index,
                enum piece_container *container)
{
    char start[sizeof PIECE_ZSTD_MAGIC - 1];
    int status =
        piece_index_find(index, container, extraction->archive->size, extract_read, extraction);
    if (status != -ENODATA || (status = extract_read(extraction, 0, start, sizeof start)))
        return status;
    piece_index_free(index);
    *index = (struct piece_index){0};
    return memcmp(start, PIECE_ZSTD_MAGIC, sizeof start) ? -ENODATA
                                                         : walk_frames(extraction, index);
}

/* Reading them */

static uint64_t count_of(const struct piece_reader *reader)
{
    return reader->index ? piece_count(reader->index) : div_up(reader->size, PIECE_BYTES);
}

static uint32_t length_of(const struct piece_reader *reader, uint64_t piece)
{
    return reader->index ? piece_length(reader->index, piece)
                         : (uint32_t)min_u64(reader->size - piece * PIECE_BYTES, PIECE_BYTES);
}

static uint32_t size_of(const struct piece_reader *reader, uint64_t piece)
{
    return reader->index ? piece_size(reader->index, piece) : length_of(reader, piece);
}

void pieces_rewind(struct piece_reader *reader)
{
    reader->piece = reader->start = 0;
    reader->offset = piece_first_offset(reader->container);
}

int pieces_open(struct piece_reader *reader, struct extraction *extraction,
                const struct piece_index *index, enum piece_container container)
{
    reader->index = index;
    reader->container = index ? container : PIECES_IN_ZSTD; /* which has no framing either */
    reader->size = index ? index->plain_bytes : extraction->archive->size;
    pieces_rewind(reader);
    return round_prepare(&reader->round, extraction,
                         !index                        ? ROUND_PLAIN
                         : container == PIECES_IN_LZ4  ? ROUND_LZ4
                         : container == PIECES_IN_ZSTD ? ROUND_ZSTD
                                                       : ROUND_DEFLATE);
}

static void advance(struct piece_reader *reader)
{
    reader->offset += piece_stride(reader->container, size_of(reader, reader->piece));
    reader->start += length_of(reader, reader->piece++);
}

void pieces_skip_round(struct piece_reader *reader)
{
    for (; reader->round.count; reader->round.count--)
        advance(reader);
}

/* A piece that is listed as empty is not passed over, since only decompressing it confirms that. */
int pieces_decompress_from(struct piece_reader *reader, uint64_t position)
{
    for (uint32_t done = reader->round.count; reader->piece < count_of(reader); done -= !!done) {
        uint32_t length = length_of(reader, reader->piece);
        if (reader->start + length > position || (!length && !done))
            break;
        advance(reader);
    }
    int status = round_begin(&reader->round);
    if (status)
        return status;
    for (uint64_t piece = reader->piece, offset = reader->offset;
         piece < count_of(reader) &&
         round_add(&reader->round, offset, size_of(reader, piece), length_of(reader, piece));
         piece++)
        offset += piece_stride(reader->container, size_of(reader, piece));
    return round_run(&reader->round);
}

static int check_gzip_trailer(const struct piece_reader *reader, uint32_t crc)
{
    uint32_t stated[2];
    char trailer[PIECE_DEFLATE_END_BYTES + sizeof stated];
    int status = extract_read(reader->round.extraction, reader->offset, trailer, sizeof trailer);
    if (status)
        return status;
    memcpy(stated, trailer + PIECE_DEFLATE_END_BYTES, sizeof stated);
    if (memcmp(trailer, PIECE_DEFLATE_END, PIECE_DEFLATE_END_BYTES) != 0 ||
        le32toh(stated[1]) != (uint32_t)reader->size)
        return -ENODATA;
    return le32toh(stated[0]) == crc
               ? 0
               : extract_damaged(reader->round.extraction, "wrong checksum (gzip's CRC-32)");
}

int pieces_read_rest(struct piece_reader *reader, int (*take)(void *context, struct round *round),
                     void *context)
{
    struct round *round = &reader->round;
    uint32_t crc = 0;
    int status = 0;
    while (!status && reader->piece < count_of(reader)) {
        status = pieces_decompress_from(reader, reader->start);
        for (uint32_t i = 0; !status && round->codec == ROUND_DEFLATE && i < round->count; i++)
            crc = round_crc(round, i, crc);
        if (!status && take)
            status = take(context, round);
        round_end(round);
        pieces_skip_round(reader);
    }
    return status || round->codec != ROUND_DEFLATE ? status : check_gzip_trailer(reader, crc);
}
