/*
 * Decompresses one member of a zip. libarchive knows the most methods, but has its own ideas of
 * where a zip is and what its members are called. So it is shown one member at a time, behind a
 * local header that is made from the directory's entry. libarchive lacks Deflate64, so
 * format/deflate64.c decodes that.
 */
#include <archive.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/le.h"
#include "cmd/extract/zip.h"
#include "format/deflate64.h"

#define METHOD_FLAGS 0x06
#define HEADER_BYTES (ZIP_LOCAL_BYTES + 1 + 20) /* with a name of one letter, and a ZIP64 field */

struct feed {
    const struct zip_body *body;
    uint8_t header[HEADER_BYTES];
    bool started;
    uint64_t done;  /* compressed bytes fed so far */
    uint64_t taken; /* decompressed bytes passed on so far */
    uint32_t crc;   /* of those, for Deflate64 */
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

static ssize_t read_compressed(void *context, const void **data)
{
    struct feed *feed = context;
    const struct zip_body *body = feed->body;
    struct input *input = body->input;
    uint64_t at = body->start + feed->done;
    size_t length = min_u64(body->entry->compressed_bytes - feed->done, INPUT_BYTES);
    feed->done += length;
    *data = input->plain;
    if (!(input->failure = report_progress(input, at)))
        input_read_at(input, at, input->plain, length);
    return input->failure ? input->failure : (ssize_t)length;
}

static int take_plain(struct feed *feed, const void *data, size_t length)
{
    const struct zip_body *body = feed->body;
    if (length > body->size - feed->taken)
        return damaged(body, "it is longer than the directory says");
    int status = report_progress(body->input, body->start + feed->done);
    if (!status && !(status = body->take(body->context, feed->taken, data, length)))
        feed->taken += length;
    return status;
}

static int check_size(const struct feed *feed)
{
    const struct zip_body *body = feed->body;
    return feed->taken == body->size ? 0 : damaged(body, "it is shorter than the directory says");
}

static la_ssize_t feed_library(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct feed *feed = context;
    if (!feed->started) {
        feed->started = true;
        *data = feed->header;
        return sizeof feed->header;
    }
    ssize_t length = read_compressed(feed, data);
    return length < 0 ? ARCHIVE_FATAL : length;
}

/*
 * Makes its own checks: libarchive only warns of a wrong CRC, and compares only 32 bits of the
 * size.
 */
static int read_with_libarchive(struct archive *archive, struct feed *feed)
{
    struct archive_entry *entry;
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
        int status = take_plain(feed, data, length);
        if (status)
            return status;
    }
    return code == ARCHIVE_EOF ? check_size(feed)
                               : damaged(feed->body, archive_error_string(archive));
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

static int take_deflate64(void *context, const void *data, size_t length)
{
    struct feed *feed = context;
    feed->crc = (uint32_t)crc32_z(feed->crc, data, length);
    return feed->body->input->failure = take_plain(feed, data, length);
}

static int decompress_deflate64(const struct zip_body *body)
{
    struct feed feed = {.body = body};
    int status =
        deflate64_decompress(&(struct deflate64_io){read_compressed, take_deflate64, &feed});
    if (body->input->failure)
        return body->input->failure;
    if (status == -ENOMEM)
        return error_no_memory(body->input->error);
    if (status)
        return damaged(body, "bad Deflate64 data");
    if ((status = check_size(&feed)))
        return status;
    return feed.crc == body->entry->crc ? 0 : damaged(body, "its CRC is not the directory's");
}

int zip_body_decompress(const struct zip_body *body)
{
    const struct zip_entry *entry = body->entry;
    /* Programs differ in what they store for an empty file, so its data is not read. */
    if (!body->size && !entry->crc)
        return 0;
    return body->size && entry->method == ZIP_DEFLATED64 ? decompress_deflate64(body)
                                                         : decompress_with_libarchive(body);
}
