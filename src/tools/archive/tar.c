/* Makes a tar stream, gathered on the device a round at a time. */
#include <errno.h>

#include "tools/archive/formats.h"
#include "tools/archive/tar_header.h"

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
};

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

static void gather_tar(struct archive_stream *stream, struct archive_writer *writer)
{
    struct tar *tar = stream->context;
    struct gather *gather = &writer->gather;
    while (gather_room(gather) && has_more(tar) && !writer->status && !gather->status) {
        size_t length = min_u64(tar->text.length - tar->text_done, gather_room(gather));
        if (length)
            gather_host(gather, tar->text.data + tar->text_done, length);
        else if (tar->header.in_map)
            continue_map(tar);
        else if (tar->extent.length)
            take_extent(tar, gather_room(gather));
        else
            start_member(tar, stream->size + gather->size);
        tar->text_done += length;
    }
    stream->ended = !has_more(tar);
}

void archive_write_tar(struct archive_writer *writer, const struct archive_order *order)
{
    struct tar tar = {.writer = writer};
    writer_note(writer, tar_header_add_global(&tar.header, order->global_records, &tar.text));
    archive_write_stream(writer, &(struct archive_stream){gather_tar, .context = &tar},
                         order->format);
    tar_header_free(&tar.header);
    buf_free(&tar.text);
}
