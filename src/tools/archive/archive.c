#include "tools/archive/archive.h"

#include <errno.h>

#include "kernels/builtin.h"
#include "tools/archive/formats.h"
#include "tools/archive/kernels.h"

static int write_sink(void *sink, const void *data, size_t length)
{
    return sink_write(sink, data, length);
}

static int copy_to_sink(void *sink, uint64_t address, uint64_t length)
{
    return sink_copy(sink, address, length);
}

static int flush_sink(void *sink)
{
    return sink_flush(sink);
}

struct archive_output archive_to_sink(struct sink *sink)
{
    return (struct archive_output){write_sink, copy_to_sink, flush_sink, sink};
}

static const struct kernel *compressor_of(enum archive_format format)
{
    if (format == ARCHIVE_ZIP || format == ARCHIVE_TAR_GZ)
        return &kernel_deflate_compress;
    if (format == ARCHIVE_TAR_ZST)
        return &kernel_zstd_compress;
    return format == ARCHIVE_TAR_LZ4 ? &kernel_lz4_compress : &kernel_gather;
}

/*
 * Whether there is nothing to archive. The zip of an empty directory has no member, but is valid.
 */
static bool has_nothing(const struct members *members)
{
    const struct view *view = members->view;
    return !members_count(members) && !(view->count == 1 && view->descended);
}

int archive_write(struct job *job, const struct archive_order *order, struct archive_totals *totals)
{
    struct members members;
    int status = members_choose(&members, job, order);
    if (!status && has_nothing(&members))
        status =
            error_set(&job->failure, -ENOENT, "nothing to put in the archive; none was written");
    if (!status) {
        struct archive_writer writer;
        writer_init(&writer, job, &members, order->output, compressor_of(order->format));
        if (order->format == ARCHIVE_ZIP)
            archive_write_zip(&writer);
        else
            archive_write_tar(&writer, order);
        *totals = (struct archive_totals){members_count(&members), members.content_bytes,
                                          writer.position};
        status = writer_free(&writer);
    }
    members_free(&members);
    return status;
}

static void gather_whole_file(struct archive_stream *stream, struct archive_writer *writer)
{
    uint64_t length = min_u64(writer->file->size - stream->size, gather_room(&writer->gather));
    gather_file(&writer->gather, writer->file, stream->size, length);
    writer->job->done_bytes += length;
    stream->ended = stream->size + length == writer->file->size;
}

int archive_compress(struct job *job, const struct store_file *file, enum archive_format format,
                     struct archive_output output)
{
    struct archive_writer writer;
    writer_init(&writer, job, NULL, output, compressor_of(format));
    writer.file = file;
    archive_write_stream(&writer, &(struct archive_stream){gather_whole_file, .ended = !file->size},
                         format);
    return writer_free(&writer);
}
