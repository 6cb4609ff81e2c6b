/*
 * Decompresses one member of a zip. libarchive knows the most methods, but has its own ideas of
 * where a zip is and what its members are called. So it is shown one member at a time, behind a
 * local header that is made from the directory's entry. libunarr provides Deflate64, which
 * libarchive lacks.
 */
#include <archive.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unarr.h>

#include "base/le.h"
#include "cmd/extract/zip.h"
#include "os/io.h"

#define METHOD_FLAGS 0x06
#define HEADER_BYTES (ZIP_LOCAL_BYTES + 1 + 20) /* with a name of one letter, and a ZIP64 field */

struct feed {
    const struct zip_body *body;
    uint8_t header[HEADER_BYTES];
    bool started;
    uint64_t done; /* compressed bytes fed so far */
};

static int damaged(const struct zip_body *body, const char *reason)
{
    struct error detail;
    reason = reason ? reason : "it cannot be read";
    error_format(&detail, "%.200s: %s%.150s", body->name,
                 strstr(reason, "CRC") ? "wrong checksum: " : "", reason);
    return input_damaged(body->input, detail.text);
}

static void make_header(const struct zip_body *body, uint8_t *header)
{
    le_put(header, 0x04034b50, 4);
    le_put(header + 4, 45, 2); /* the version that has ZIP64 */
    le_put(header + 6, body->entry->flags & METHOD_FLAGS, 2);
    le_put(header + 8, body->entry->method, 2);
    le_put(header + 14, body->entry->crc, 4);
    le_put(header + 18, UINT64_MAX, 8); /* both sizes are in the ZIP64 field */
    le_put(header + 26, 1, 2);
    le_put(header + 28, 20, 2);
    header[30] = 'f';
    le_put(header + 31, 1, 2);
    le_put(header + 33, 16, 2);
    le_put(header + 35, body->size, 8);
    le_put(header + 43, body->entry->compressed_bytes, 8);
}

static la_ssize_t feed_library(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct feed *feed = context;
    const struct zip_body *body = feed->body;
    if (!feed->started) {
        feed->started = true;
        *data = feed->header;
        return sizeof feed->header;
    }
    struct input *input = body->input;
    uint64_t at = body->start + feed->done;
    size_t length = min_u64(body->entry->compressed_bytes - feed->done, INPUT_BYTES);
    feed->done += length;
    *data = input->plain;
    if (!(input->failure = report_progress(input, at)))
        input_read_at(input, at, input->plain, length);
    return input->failure ? ARCHIVE_FATAL : (la_ssize_t)length;
}

/*
 * Makes its own checks: libarchive only warns of a wrong CRC, and compares only 32 bits of the
 * size.
 */
static int read_with_libarchive(struct archive *archive, struct feed *feed)
{
    const struct zip_body *body = feed->body;
    struct archive_entry *entry;
    uint64_t done = 0;
    int code = archive_read_support_format_zip_streamable(archive);
    if (code == ARCHIVE_OK &&
        (code = archive_read_open(archive, feed, NULL, feed_library, NULL)) == ARCHIVE_OK)
        code = archive_read_next_header(archive, &entry);
    while (code == ARCHIVE_OK) {
        const void *data;
        size_t length;
        la_int64_t offset;
        if ((code = archive_read_data_block(archive, &data, &length, &offset)) != ARCHIVE_OK)
            break;
        if (length > body->size - done)
            return damaged(body, "it is longer than the directory says");
        int status = report_progress(body->input, body->start + feed->done);
        if (status || (status = body->take(body->context, done, data, length)))
            return status;
        done += length;
    }
    if (code != ARCHIVE_EOF)
        return damaged(body, archive_error_string(archive));
    return done == body->size ? 0 : damaged(body, "it is shorter than the directory says");
}

static int decompress_with_libarchive(const struct zip_body *body)
{
    struct feed feed = {.body = body};
    struct archive *archive = archive_read_new();
    make_header(body, feed.header);
    int status =
        archive ? read_with_libarchive(archive, &feed) : error_no_memory(body->input->error);
    archive_read_free(archive);
    return status;
}

static int read_with_libunarr(const struct zip_body *body, ar_stream *file, ar_archive *zip)
{
    struct input *input = body->input;
    off64_t position = (off64_t)(body->entry->position - body->prefix);
    if (!zip || !ar_parse_entry_at(zip, position) || ar_entry_get_offset(zip) != position ||
        ar_entry_get_size(zip) != body->size)
        return error_set(input->error, -EBADMSG,
                         "%.200s: %.200s: Deflate64 cannot be read from a zip that is laid out "
                         "like this one; use unzip",
                         input->name, body->name);
    for (uint64_t done = 0, length; done < body->size; done += length) {
        length = min_u64(body->size - done, INPUT_BYTES);
        if (!ar_entry_uncompress(zip, input->plain, length))
            return damaged(body, "wrong checksum, or bad Deflate64 data");
        int status = report_progress(input, body->prefix + (uint64_t)ar_tell(file));
        if (status || (status = body->take(body->context, done, input->plain, length)))
            return status;
    }
    return 0;
}

/* Closes `file`, which is NULL if it could not be opened. */
static int decompress_stream(const struct zip_body *body, ar_stream *file)
{
    if (!file)
        return input_failed(body->input, errno);
    ar_archive *zip = ar_open_zip_archive(file, false);
    int status = read_with_libunarr(body, file, zip);
    ar_close_archive(zip);
    ar_close(file);
    return status;
}

/*
 * libunarr reads only memory, or a file that it has opened itself, and the zip must start at offset
 * 0. A mapping counts against this program's limit on memory, so one is made only to hide a prefix.
 */
static int decompress_with_libunarr(const struct zip_body *body)
{
    struct input *input = body->input;
    if (!body->prefix)
        return decompress_stream(body, ar_open_file(fd_path(input->fd).text));
    char *mapped = mmap(NULL, input->size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (mapped == MAP_FAILED)
        return error_set(input->error, -EBADMSG,
                         "%.200s: %.200s: Deflate64 behind other bytes needs the zip mapped into "
                         "memory (%s); use unzip",
                         input->name, body->name, strerror(errno));
    int status =
        decompress_stream(body, ar_open_memory(mapped + body->prefix, input->size - body->prefix));
    munmap(mapped, input->size);
    return status;
}

int zip_body_decompress(const struct zip_body *body)
{
    const struct zip_entry *entry = body->entry;
    /* Programs differ in what they store for an empty file, so its data is not read. */
    if (!body->size && !entry->crc)
        return 0;
    return body->size && entry->method == ZIP_DEFLATED64 ? decompress_with_libunarr(body)
                                                         : decompress_with_libarchive(body);
}
