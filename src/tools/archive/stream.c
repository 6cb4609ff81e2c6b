/* Writes a stream of bytes that is gathered on the device a round at a time: plain or compressed.
 */
#include "base/le.h"
#include "tools/archive/formats.h"

/* The frame of a stream with no bytes. */
#define EMPTY_FRAME PIECE_ZSTD_MAGIC "\x20\0\x01\0\0"

/* Returns false, with no round begun, at the end of the stream or after a failure. */
static bool gather_round(struct archive_writer *writer, struct archive_stream *stream)
{
    if (stream->ended || !writer_begin_round(writer))
        return false;
    stream->gather(stream, writer);
    stream->size += writer->gather.size;
    return true;
}

static void write_plain(struct archive_writer *writer, struct archive_stream *stream)
{
    while (gather_round(writer, stream))
        writer_end_round(writer);
    writer->position = stream->size;
}

static void write_ending(struct archive_writer *writer, struct buf *trailer,
                         enum piece_container container)
{
    writer_note(writer, piece_index_write(&writer->index, container, trailer));
    writer_write_buf(writer, trailer);
    buf_free(trailer);
}

/*
 * When a compressed block with a checksum follows a full block and ends the frame, lz4 1.9.4 reads
 * four bytes too far, and fails on the index. So the last of several blocks is stored.
 */
static void write_lz4(struct archive_writer *writer, struct archive_stream *stream)
{
    writer_write(writer, PIECE_LZ4_HEADER, PIECE_LZ4_HEADER_BYTES);
    while (gather_round(writer, stream)) {
        writer_cut_pieces(writer);
        writer_compress(writer);
        writer_emit_blocks(writer, stream->ended && stream->size > PIECE_BYTES);
        writer_end_round(writer);
    }
    struct buf trailer = {0};
    buf_add(&trailer, PIECE_LZ4_END, PIECE_LZ4_END_BYTES);
    le_add(&trailer, writer->order_sum, 4);
    write_ending(writer, &trailer, PIECES_IN_LZ4);
}

static void write_gzip(struct archive_writer *writer, struct archive_stream *stream)
{
    union hash_state crc;
    hasher_crc32.init(&crc);
    writer_write(writer, PIECE_GZIP_HEADER, PIECE_GZIP_HEADER_BYTES);
    while (gather_round(writer, stream)) {
        writer_cut_pieces(writer);
        writer_compress(writer);
        for (uint32_t i = 0; i < writer->piece_count; i++) {
            writer_absorb(writer, i, &crc);
            writer_emit_piece(writer, i);
        }
        writer_end_round(writer);
    }
    struct buf trailer = {0};
    buf_add(&trailer, PIECE_DEFLATE_END, PIECE_DEFLATE_END_BYTES);
    le_add(&trailer, ~crc.crc, 4);
    le_add(&trailer, stream->size, 4);
    write_ending(writer, &trailer, PIECES_IN_GZIP);
}

static void write_zstd(struct archive_writer *writer, struct archive_stream *stream)
{
    while (gather_round(writer, stream)) {
        writer_cut_pieces(writer);
        writer_compress(writer);
        for (uint32_t i = 0; i < writer->piece_count; i++)
            writer_emit_piece(writer, i);
        writer_end_round(writer);
    }
    struct buf trailer = {0};
    if (!stream->size) {
        buf_add(&trailer, EMPTY_FRAME, sizeof EMPTY_FRAME - 1);
        piece_index_add(&writer->index, sizeof EMPTY_FRAME - 1, 0);
    }
    write_ending(writer, &trailer, PIECES_IN_ZSTD);
}

void archive_write_stream(struct archive_writer *writer, struct archive_stream *stream,
                          enum archive_format format)
{
    if (format == ARCHIVE_TAR_LZ4)
        write_lz4(writer, stream);
    else if (format == ARCHIVE_TAR_GZ)
        write_gzip(writer, stream);
    else if (format == ARCHIVE_TAR_ZST)
        write_zstd(writer, stream);
    else
        write_plain(writer, stream);
}
