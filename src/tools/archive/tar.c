/* Writes a tar stream, gathered on the device a round at a time: plain, or as LZ4, gzip or zstd. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/le.h"
#include "tools/archive/formats.h"
#include "tools/archive/tar_header.h"

#define ZSTD_ROUND_BYTES (8 * MIB)
#define ZSTD_MOST_THREADS 64 /* each holds about 5 MiB */

/*
 * The position in the stream. What comes next is the rest of `text`, then the rest of the header's
 * sparse map, then the file's extents, and then the next member.
 */
struct tar {
    struct archive_writer *writer;
    size_t member; /* the next to be started; the count plus one once the end marker is in `text` */
    struct tar_header header;
    struct buf text; /* bytes made on the host: padding, headers and maps */
    size_t text_done;
    struct tar_extent extent; /* what is left of the current extent; empty after the file's last */
    uint64_t reached; /* the offset in the current file that progress has been reported up to */
    uint64_t size;    /* of the stream so far */
};

/* The stream */

static const struct store_file *file_at_hand(const struct tar *tar)
{
    return members_file(tar->writer->members, tar->member - 1);
}

static bool has_more(const struct tar *tar)
{
    return tar->member <= members_count(tar->writer->members) || tar->text_done < tar->text.length;
}

static void start_member(struct tar *tar, uint64_t position)
{
    struct archive_writer *writer = tar->writer;
    if (tar->member)
        writer->job->done_bytes += file_at_hand(tar)->size - tar->reached;
    buf_truncate(&tar->text, 0);
    tar->text_done = tar->reached = 0;
    tar_add_padding(&tar->text, position);
    if (tar->member < members_count(writer->members)) {
        writer_note(writer, tar_header_add(&tar->header, writer->members, tar->member, &tar->text));
        if (tar->header.has_data)
            tar->extent = tar_extent_from(members_file(writer->members, tar->member), 0);
    } else {
        static const char end[2 * TAR_BLOCK_BYTES];
        writer_note(writer, buf_add(&tar->text, end, sizeof end) ? 0 : -ENOMEM);
    }
    tar->member++;
}

static void continue_map(struct tar *tar)
{
    buf_truncate(&tar->text, 0);
    tar->text_done = 0;
    writer_note(tar->writer, tar_header_add_map(&tar->header, file_at_hand(tar), &tar->text));
}

static void take_extent(struct tar *tar, uint64_t room)
{
    struct archive_writer *writer = tar->writer;
    struct tar_extent *extent = &tar->extent;
    uint64_t length = min_u64(extent->length, room);
    gather_file(&writer->gather, file_at_hand(tar), extent->offset, length);
    extent->offset += length;
    extent->length -= length;
    writer->job->done_bytes += extent->offset - tar->reached;
    tar->reached = extent->offset;
    if (!extent->length)
        *extent = tar_extent_from(file_at_hand(tar), extent->offset);
}

/*
 * Begins a round and gathers up to `most` bytes: whole pieces, unless the stream ends. Returns
 * false, with no round begun, at the end of the stream or after a failure.
 */
static bool gather_round(struct tar *tar, uint64_t most)
{
    struct archive_writer *writer = tar->writer;
    struct gather *gather = &writer->gather;
    if (!has_more(tar) || !writer_begin_round(writer))
        return false;
    most = min_u64(most, gather->capacity);
    while (gather->size < most && has_more(tar) && !writer->status && !gather->status) {
        size_t length = min_u64(tar->text.length - tar->text_done, most - gather->size);
        if (length)
            gather_host(gather, tar->text.data + tar->text_done, length);
        else if (tar->header.in_map)
            continue_map(tar);
        else if (tar->extent.length)
            take_extent(tar, most - gather->size);
        else
            start_member(tar, tar->size + gather->size);
        tar->text_done += length;
    }
    tar->size += gather->size;
    return true;
}

/* The formats */

static void write_plain(struct tar *tar)
{
    while (gather_round(tar, UINT64_MAX))
        writer_end_round(tar->writer);
    tar->writer->position = tar->size;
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
static void write_lz4(struct tar *tar)
{
    struct archive_writer *writer = tar->writer;
    writer_write(writer, PIECE_LZ4_HEADER, PIECE_LZ4_HEADER_BYTES);
    while (gather_round(tar, UINT64_MAX)) {
        writer_cut_pieces(writer);
        writer_compress(writer);
        writer_emit_blocks(writer, !has_more(tar) && tar->size > PIECE_BYTES);
        writer_end_round(writer);
    }
    struct buf trailer = {0};
    buf_add(&trailer, PIECE_LZ4_END, PIECE_LZ4_END_BYTES);
    le_add(&trailer, writer->order_sum, 4);
    write_ending(writer, &trailer, PIECES_IN_LZ4);
}

static void write_gzip(struct tar *tar)
{
    struct archive_writer *writer = tar->writer;
    union hash_state crc;
    hasher_crc32.init(&crc);
    writer_write(writer, PIECE_GZIP_HEADER, PIECE_GZIP_HEADER_BYTES);
    while (gather_round(tar, UINT64_MAX)) {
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
    le_add(&trailer, tar->size, 4);
    write_ending(writer, &trailer, PIECES_IN_GZIP);
}

/* A libzstd that was built without threads refuses the workers, and compresses on this thread. */
static ZSTD_CCtx *create_zstd(void)
{
    cpu_set_t cpus;
    int threads = sched_getaffinity(0, sizeof cpus, &cpus) ? ZSTD_MOST_THREADS : CPU_COUNT(&cpus);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    if (!zstd)
        return NULL;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_nbWorkers,
                           threads < ZSTD_MOST_THREADS ? threads : ZSTD_MOST_THREADS);
    return zstd;
}

/* Compresses `data`, or ends the frame if that is NULL. `room` is a buffer of 1 MiB. */
static void feed_zstd(struct archive_writer *writer, ZSTD_CCtx *zstd, const void *data,
                      size_t length, void *room)
{
    ZSTD_inBuffer in = {data, length, 0};
    for (size_t left = 1; !writer->status && (data ? in.pos < in.size : left);) {
        ZSTD_outBuffer out = {room, MIB, 0};
        left = ZSTD_compressStream2(zstd, &out, &in, data ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(left))
            writer->status = error_set(&writer->job->failure, -ENOMEM, "libzstd failed: %s",
                                       ZSTD_getErrorName(left));
        else if (out.pos)
            writer->status = writer->output.write(writer->output.context, room, out.pos);
        writer->position += out.pos;
        writer_note(writer, job_stopped(writer->job));
    }
}

/* libzstd copies each round's bytes, so its threads compress while the next round is gathered. */
static void write_zstd(struct tar *tar)
{
    struct archive_writer *writer = tar->writer;
    ZSTD_CCtx *zstd = create_zstd();
    void *room = malloc(MIB);
    writer_note(writer, zstd && room ? 0 : -ENOMEM);
    while (gather_round(tar, ZSTD_ROUND_BYTES)) {
        size_t length = writer->gather.size;
        feed_zstd(writer, zstd, writer_fetch(writer), length, room);
        writer_end_round(writer);
    }
    feed_zstd(writer, zstd, NULL, 0, room);
    writer_write(writer, NULL, 0);
    ZSTD_freeCCtx(zstd);
    free(room);
}

void archive_write_tar(struct archive_writer *writer, const struct archive_order *order)
{
    struct tar tar = {.writer = writer};
    writer_note(writer, tar_header_add_global(&tar.header, order->global_records, &tar.text));
    if (order->format == ARCHIVE_TAR_LZ4)
        write_lz4(&tar);
    else if (order->format == ARCHIVE_TAR_GZ)
        write_gzip(&tar);
    else if (order->format == ARCHIVE_TAR_ZST)
        write_zstd(&tar);
    else
        write_plain(&tar);
    tar_header_free(&tar.header);
    buf_free(&tar.text);
}
