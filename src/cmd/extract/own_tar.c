/*
 * Reads a tar with the daemon's parser, so that it extracts alike on the host and on the device.
 * libarchive would change names that are not in normal form, escaped names of xattrs, and times
 * before 1970.
 */
#include <errno.h>
#include <string.h>

#include "cmd/extract/internal.h"
#include "format/tar_reader.h"

struct stream {
    struct input *input;
    const char *data;
    uint64_t start, end; /* of `data` in the tar */
};

/* Reads on until `data` holds `position`. -ENODATA, with no message, if the stream ends first. */
static int reach(struct stream *stream, uint64_t position)
{
    while (position >= stream->end) {
        const void *data;
        ssize_t got = input_read(stream->input, &data);
        if (got <= 0)
            return got ? (int)got : -ENODATA;
        *stream = (struct stream){stream->input, data, stream->end, stream->end + (uint64_t)got};
    }
    return 0;
}

static int write_body(struct stream *stream, struct output *output, const struct tar_reader *reader,
                      void *file)
{
    const struct member *member = &reader->member;
    uint64_t at = reader->body;
    for (size_t i = 0; i < BUF_COUNT(&member->runs, struct member_run); i++) {
        struct member_run run = BUF_ITEMS(&member->runs, struct member_run)[i];
        for (uint64_t done = 0, part; done < run.length; done += part, at += part) {
            int status = reach(stream, at);
            if (status)
                return status == -ENODATA ? input_damaged(stream->input, NULL) : status;
            part = min_u64(run.length - done, stream->end - at);
            status = host_write(file, run.offset + done, stream->data + (at - stream->start), part);
            if (status)
                return tree_fail(&output->tree, member, status);
        }
    }
    return 0;
}

static int make_member(struct stream *stream, struct output *output,
                       const struct tar_reader *reader)
{
    const struct member *member = &reader->member;
    void *file;
    int status = report_progress(stream->input, stream->input->position);
    if (status || !member_has_body(member))
        return status ? status : output_add(output, member);
    status = output_create(output, member, &file);
    return status ? status
                  : output_finish(output, member, file, write_body(stream, output, reader, file));
}

bool own_tar_is_ours(struct input *input)
{
    const void *data;
    return input_peek(input, &data) >= TAR_BLOCK_BYTES && tar_is_header(data) &&
           !memcmp(data, TAR_OUR_EXTENSION, sizeof TAR_OUR_EXTENSION);
}

int own_tar_extract(struct input *input, struct output *output)
{
    struct stream stream = {.input = input};
    struct tar_reader reader = {0};
    struct error why;
    int status = reach(&stream, 0), event = TAR_MORE;
    if (status == -ENODATA ||
        (!status && (stream.end < TAR_BLOCK_BYTES || !tar_is_header(stream.data))))
        status = -ENOTSUP;
    while (!status && event != TAR_END && !(status = reach(&stream, reader.position))) {
        event = tar_feed(&reader, stream.data + (reader.position - stream.start),
                         stream.end - reader.position, &why);
        if (event < 0)
            status = error_set(input->error, event, "%.200s: %.400s", input->name, why.text);
        else if (event == TAR_MEMBER)
            status = make_member(&stream, output, &reader);
    }
    if (status == -ENODATA && tar_may_end(&reader, stream.end)) {
        input->warnings |= WARNING_NO_END_MARKER;
        status = 0;
    } else if (status == -ENODATA) {
        status = input_damaged(input, NULL);
    }
    tar_reader_free(&reader);
    return status;
}
