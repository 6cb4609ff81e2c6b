/*
 * Reads the archive as a stream. decoder.c decompresses gzip, zstd and LZ4, and libarchive the
 * rest.
 */
#include <archive.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/le.h"
#include "cmd/extract/internal.h"

/* What is decoded at a time. It fits in a core's own cache, beside the decoder's window. */
#define DECODED_BYTES (128 * KIB)

/*
 * Whether the message is about an unsupported feature. The libraries have no error code that tells
 * those from damage, and a user might delete an archive that is called damaged.
 */
static bool is_beyond_library(const char *reason)
{
    return strstr(reason, "Unsupported ZIP compression") || strstr(reason, "too much memory") ||
           strstr(reason, "Dictionary mismatch");
}

int input_damaged(struct input *input, const char *reason)
{
    if (input->failure) /* that earlier failure is the cause, and has been explained */
        return input->failure;
    if (reason && is_beyond_library(reason))
        return error_set(input->error, -EBADMSG,
                         "%.200s: %.300s; unpack it with the program that made it", input->name,
                         reason);
    return error_set(input->error, -EBADMSG, "%.200s: damaged or truncated: %.400s", input->name,
                     reason && *reason ? reason : "it ends too soon");
}

int input_failed(struct input *input, int cause)
{
    return input->failure =
               error_set(input->error, -cause, "%.400s: %s", input->name, strerror(cause));
}

int input_encrypted(struct input *input)
{
    return error_set(input->error, -EBADMSG,
                     "%.400s: the archive is encrypted; decrypt it with the program that made it",
                     input->name);
}

/* Reads until at least `bytes` are unread in `raw`, or the file ends. */
static int want(struct input *input, size_t bytes)
{
    if (input->unread_bytes >= bytes)
        return 0;
    input->unread = memmove(input->raw, input->unread, input->unread_bytes);
    while (input->unread_bytes < INPUT_BYTES &&
           !(input->failure = report_progress(input, input->position))) {
        ssize_t got =
            read(input->fd, input->raw + input->unread_bytes, INPUT_BYTES - input->unread_bytes);
        if (got < 0 && errno != EINTR)
            return input_failed(input, errno);
        if (!got)
            break;
        input->unread_bytes += got < 0 ? 0 : (size_t)got;
        input->position += got < 0 ? 0 : (uint64_t)got;
    }
    return input->failure;
}

static void take(struct input *input, size_t bytes)
{
    input->unread += bytes;
    input->unread_bytes -= bytes;
}

static la_ssize_t feed_filter(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct input *input = context;
    if (want(input, 1))
        return ARCHIVE_FATAL;
    size_t length = input->unread_bytes;
    *data = input->unread;
    take(input, length);
    size_t end = length;
    while (end && !((const char *)*data)[end - 1])
        end--;
    if (end)
        input->zeros_from = input->filtered_bytes + end;
    input->filtered_bytes += length;
    return (la_ssize_t)length;
}

/*
 * Enables only some of libarchive's filters, since others start external programs. The LZ4 filter
 * is for an inner layer.
 */
static int open_filter(struct input *input)
{
    static int (*const supports[])(struct archive *) = {
        archive_read_support_filter_bzip2, archive_read_support_filter_compress,
        archive_read_support_filter_lz4,   archive_read_support_filter_lzip,
        archive_read_support_filter_lzma,  archive_read_support_filter_xz,
        archive_read_support_format_empty, archive_read_support_format_raw};
    struct archive *filter = input->filter = archive_read_new();
    struct archive_entry *entry;
    if (!filter)
        return error_no_memory(input->error);
    for (size_t i = 0; i < ARRAY_LEN(supports); i++)
        supports[i](filter);
    int code =
        input->only_filter ? archive_read_append_filter(filter, input->only_filter) : ARCHIVE_OK;
    if (code == ARCHIVE_OK)
        code = archive_read_open(filter, input, NULL, feed_filter, NULL);
    if (code == ARCHIVE_OK)
        code = archive_read_next_header(filter, &entry);
    if (code != ARCHIVE_OK && code != ARCHIVE_EOF)
        return input_damaged(input, archive_error_string(filter));
    input->ended = code == ARCHIVE_EOF;
    input->compressed = archive_filter_code(filter, 0) != ARCHIVE_FILTER_NONE;
    return 0;
}

static int skip_frames(struct input *input)
{
    int status;
    while (!(status = want(input, DECODER_SKIPPABLE_BYTES)) &&
           input->unread_bytes >= DECODER_SKIPPABLE_BYTES &&
           decoder_is_skippable(input->unread, input->unread_bytes)) {
        uint64_t left = DECODER_SKIPPABLE_BYTES + le_get(input->unread + DECODER_MAGIC_BYTES, 4);
        for (size_t part; left; left -= part) {
            if (want(input, 1) || !input->unread_bytes)
                return input_damaged(input, NULL);
            take(input, part = min_u64(left, input->unread_bytes));
        }
    }
    return status;
}

int input_open(struct input *input)
{
    struct stat st;
    input_close(input);
    input->position = input->filtered_bytes = input->zeros_from = 0;
    bool seekable = !fstat(input->fd, &st) && S_ISREG(st.st_mode) && !lseek(input->fd, 0, SEEK_SET);
    input->size = seekable ? (uint64_t)st.st_size : 0;
    if (!(input->unread = input->raw = malloc(INPUT_BYTES)) ||
        !(input->plain = malloc(INPUT_BYTES)))
        return error_no_memory(input->error);
    int status = want(input, 1);
    if (status || !input->unread_bytes)
        return input_damaged(input, "the file is empty");
    if ((status = skip_frames(input)))
        return status;
    if (!(input->decoder = decoder_find(input->unread, input->unread_bytes)))
        return open_filter(input);
    input->compressed = true;
    return (input->decoder_state = input->decoder->open()) ? 0 : error_no_memory(input->error);
}

int input_keep_inner_layers(struct input *input)
{
    int layers = input->filter ? archive_filter_count(input->filter) - 1 : 1;
    if (layers == 1)
        return 0;
    input->only_filter = archive_filter_code(input->filter, layers - 1);
    return input_open(input);
}

void input_close(struct input *input)
{
    if (input->decoder_state)
        input->decoder->close(input->decoder_state);
    archive_read_free(input->filter);
    free(input->raw);
    free(input->plain);
    input->decoder = NULL;
    input->decoder_state = input->filter = NULL;
    input->raw = input->plain = NULL;
    input->unread_bytes = 0;
    input->peeked_bytes = 0;
    input->in_frame = input->ended = false;
}

/* Zeros may follow a stream as padding, as on a tape. */
static int skip_zeros(struct input *input)
{
    int status;
    while (!(status = want(input, DECODER_MAGIC_BYTES)) && input->unread_bytes && !*input->unread)
        take(input, 1);
    return status;
}

static int find_frame(struct input *input)
{
    int status = skip_zeros(input);
    if (status)
        return status;
    input->in_frame = input->decoder->starts(input->unread, input->unread_bytes);
    input->ended = !input->in_frame;
    if (input->in_frame || !input->unread_bytes)
        return 0;
    if (!input->decoder->allows_trailing)
        return input_damaged(input, "other bytes follow the compressed data");
    input->warnings |= WARNING_TRAILING_BYTES;
    return 0;
}

static int decode_some(struct input *input, struct decoder_buffers *buffers)
{
    const char *reason = NULL;
    int step = want(input, DECODER_MAGIC_BYTES);
    if (step)
        return step;
    buffers->in = input->unread;
    buffers->in_bytes = input->unread_bytes;
    step = input->decoder->step(input->decoder_state, buffers, &reason);
    if (step < 0)
        return step == -ENOMEM ? error_no_memory(input->error) : input_damaged(input, reason);
    take(input, input->unread_bytes - buffers->in_bytes);
    input->in_frame = step == DECODER_MORE;
    return 0;
}

static ssize_t read_decoder(struct input *input, const void **data)
{
    struct decoder_buffers buffers = {.out = input->plain, .out_bytes = DECODED_BYTES};
    int status = 0;
    while (!status && buffers.out_bytes && !input->ended)
        status = input->in_frame ? decode_some(input, &buffers) : find_frame(input);
    *data = input->plain;
    return status ? status : (ssize_t)(DECODED_BYTES - buffers.out_bytes);
}

/* libarchive stops at the end of a bzip2 or LZMA stream, and says nothing of what follows. */
static int check_after_filter(struct input *input)
{
    uint64_t used = (uint64_t)archive_filter_bytes(input->filter, -1);
    int status = skip_zeros(input);
    if (!status && (used < input->zeros_from || input->unread_bytes))
        input->warnings |= WARNING_TRAILING_BYTES;
    return status;
}

static ssize_t read_filter(struct input *input, const void **data)
{
    size_t length = 0;
    la_int64_t offset;
    int code = ARCHIVE_OK;
    while (code == ARCHIVE_OK && !length)
        code = archive_read_data_block(input->filter, data, &length, &offset);
    input->ended = code == ARCHIVE_EOF;
    if (code == ARCHIVE_OK || code == ARCHIVE_EOF)
        return code == ARCHIVE_OK ? (ssize_t)length : check_after_filter(input);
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
    if (!got && !input->ended)
        got = input->decoder ? read_decoder(input, data) : read_filter(input, data);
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

int input_read_at(void *context, uint64_t offset, void *data, size_t length)
{
    struct input *input = context;
    ssize_t got = length ? TEMP_FAILURE_RETRY(pread(input->fd, data, length, (off_t)offset)) : 0;
    if (got < 0)
        return input_failed(input, errno);
    return (size_t)got == length ? 0 : (input->failure = input_damaged(input, NULL));
}

bool input_has_magic(struct input *input, uint64_t offset, const char *magic)
{
    char bytes[8];
    return offset + strlen(magic) <= input->size &&
           !input_read_at(input, offset, bytes, strlen(magic)) &&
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
