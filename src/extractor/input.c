/* zlib takes gzip off, because libarchive does not check its CRC. libarchive takes the others. */
#include <archive.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "extractor/extractor.h"

#define GZIP_WINDOW_BITS (15 + 16)

/* libarchive has no code that tells these from damage, for which a user might delete an archive. */
static bool is_beyond_library(const char *reason)
{
    return strstr(reason, "Unsupported ZIP compression") || strstr(reason, "too much memory");
}

int input_damaged(struct input *input, const char *reason)
{
    if (input->failure) /* that is the cause, and has been explained */
        return input->failure;
    if (reason && is_beyond_library(reason))
        return error_set(input->error, -EBADMSG,
                         "%.200s: %.300s; unpack it with the program that made it", input->name,
                         reason);
    return error_set(input->error, -EBADMSG, "%.200s: damaged or truncated: %.400s", input->name,
                     reason && *reason ? reason : "it ends too soon");
}

static ssize_t read_raw(struct input *input)
{
    ssize_t got = input->unread;
    input->unread = 0;
    if (got)
        return got;
    while (got < (ssize_t)INPUT_BYTES &&
           !(input->failure = report_progress(input, input->position))) {
        ssize_t more = read(input->fd, input->raw + got, INPUT_BYTES - (size_t)got);
        if (more < 0 && errno != EINTR) {
            int cause = errno;
            return input->failure =
                       error_set(input->error, -cause, "%.400s: %s", input->name, strerror(cause));
        }
        if (!more)
            break;
        got += more < 0 ? 0 : more;
    }
    input->position += (uint64_t)got;
    return input->failure ? input->failure : got;
}

static la_ssize_t feed_filter(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct input *input = context;
    ssize_t got = read_raw(input);
    *data = input->raw;
    return got < 0 ? ARCHIVE_FATAL : got;
}

/* Not all of libarchive's filters, since some start other programs. */
static int open_filter(struct input *input)
{
    static int (*const supports[])(struct archive *) = {
        archive_read_support_filter_bzip2, archive_read_support_filter_compress,
        archive_read_support_filter_lz4,   archive_read_support_filter_lzip,
        archive_read_support_filter_lzma,  archive_read_support_filter_xz,
        archive_read_support_filter_zstd,  archive_read_support_format_raw};
    struct archive *filter = input->filter = archive_read_new();
    struct archive_entry *entry;
    if (!filter)
        return error_no_memory(input->error);
    for (size_t i = 0; i < ARRAY_LEN(supports); i++)
        supports[i](filter);
    if (archive_read_open(filter, input, NULL, feed_filter, NULL) != ARCHIVE_OK ||
        archive_read_next_header(filter, &entry) != ARCHIVE_OK)
        return input_damaged(input, archive_error_string(filter));
    input->compressed = archive_filter_code(filter, 0) != ARCHIVE_FILTER_NONE;
    return 0;
}

static int open_gzip(struct input *input)
{
    input->compressed = input->in_member = true;
    input->gzip = calloc(1, sizeof *input->gzip);
    return input->gzip && inflateInit2(input->gzip, GZIP_WINDOW_BITS) == Z_OK
               ? 0
               : error_no_memory(input->error);
}

int input_open(struct input *input)
{
    struct stat st;
    input_close(input);
    input->position = 0;
    bool seekable = !fstat(input->fd, &st) && S_ISREG(st.st_mode) && !lseek(input->fd, 0, SEEK_SET);
    input->size = seekable ? (uint64_t)st.st_size : 0;
    if (!(input->raw = malloc(INPUT_BYTES)) || !(input->plain = malloc(INPUT_BYTES)))
        return error_no_memory(input->error);
    ssize_t got = read_raw(input);
    if (got <= 0)
        return got ? (int)got : input_damaged(input, "the file is empty");
    input->unread = got;
    return got > 2 && !memcmp(input->raw, "\x1f\x8b\x08", 3) ? open_gzip(input)
                                                             : open_filter(input);
}

void input_close(struct input *input)
{
    if (input->gzip)
        inflateEnd(input->gzip);
    archive_read_free(input->filter);
    free(input->gzip);
    free(input->raw);
    free(input->plain);
    input->gzip = NULL;
    input->filter = NULL;
    input->raw = input->plain = NULL;
    input->unread = input->peeked_bytes = 0;
}

/* Members may follow each other, and zeros the last, as on a tape. */
static ssize_t read_gzip(struct input *input, const void **data)
{
    z_stream *stream = input->gzip;
    *data = stream->next_out = (Bytef *)input->plain;
    for (stream->avail_out = INPUT_BYTES; stream->avail_out;) {
        ssize_t got = stream->avail_in ? 0 : read_raw(input);
        if (got < 0)
            return got;
        if (got) {
            stream->next_in = (Bytef *)input->raw;
            stream->avail_in = (uInt)got;
        }
        if (!input->in_member && !stream->avail_in)
            break;
        if (!input->in_member && !*stream->next_in) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        int code = inflate(stream, Z_NO_FLUSH);
        if (code != Z_OK && code != Z_STREAM_END)
            return input_damaged(input, stream->msg && !strcmp(stream->msg, "incorrect data check")
                                            ? "wrong checksum (gzip's CRC-32)"
                                            : stream->msg);
        if (!(input->in_member = code == Z_OK))
            inflateReset(stream);
    }
    return (ssize_t)(INPUT_BYTES - stream->avail_out);
}

static ssize_t read_filter(struct input *input, const void **data)
{
    size_t length = 0;
    la_int64_t offset;
    int code = ARCHIVE_OK;
    while (code == ARCHIVE_OK && !length)
        code = archive_read_data_block(input->filter, data, &length, &offset);
    if (code == ARCHIVE_OK || code == ARCHIVE_EOF)
        return code == ARCHIVE_OK ? (ssize_t)length : 0;
    return input_damaged(input, archive_error_string(input->filter));
}

ssize_t input_read(struct input *input, const void **data)
{
    if (input->peeked_bytes) {
        ssize_t length = input->peeked_bytes;
        input->peeked_bytes = 0;
        *data = input->peeked;
        return length;
    }
    ssize_t got = input->failure ? input->failure : report_progress(input, input->position);
    if (!got)
        got = input->gzip ? read_gzip(input, data) : read_filter(input, data);
    if (got < 0)
        input->failure = (int)got;
    return got;
}

ssize_t input_peek(struct input *input, const void **data)
{
    input->peeked_bytes = input_read(input, &input->peeked);
    *data = input->peeked;
    return input->peeked_bytes;
}

int input_read_at(void *input, uint64_t offset, void *data, size_t length)
{
    int fd = ((const struct input *)input)->fd;
    return pread(fd, data, length, (off_t)offset) == (ssize_t)length ? 0 : -EIO;
}

bool input_has_magic(struct input *input, uint64_t offset, const char *magic)
{
    char bytes[8];
    return !input_read_at(input, offset, bytes, strlen(magic)) &&
           !memcmp(bytes, magic, strlen(magic));
}

int input_verify(struct input *input)
{
    const void *data;
    ssize_t got;
    while ((got = input_read(input, &data)) > 0)
        continue;
    return (int)got;
}
