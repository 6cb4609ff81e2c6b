/* The code for each format behind archive_write(). Each leaves its outcome in `writer->status`. */
#pragma once

#include "tools/archive/writer.h"

struct archive_stream {
    /* Fills the round's `writer->gather`, or else sets `ended`. */
    void (*gather)(struct archive_stream *stream, struct archive_writer *writer);
    void *context;
    uint64_t size; /* of the earlier rounds */
    bool ended;
};

/* Compresses the stream as that kind of tar is compressed. */
void archive_write_stream(struct archive_writer *writer, struct archive_stream *stream,
                          enum archive_format format);

void archive_write_tar(struct archive_writer *writer, const struct archive_order *order);
void archive_write_zip(struct archive_writer *writer);
