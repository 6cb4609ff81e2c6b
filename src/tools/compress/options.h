/* The syntax of compress and decompress. */
#pragma once

#include "tools/archive/options.h"

struct compress_options {
    enum archive_format format; /* the kind of tar that is compressed in the same way */
    bool keep, force, to_stdout;
};

extern const struct operation operation_compress, operation_decompress;

static inline struct compress_options *compress_options(const struct request *request)
{
    return request->options;
}

/* Such as "zst". */
const char *compress_ending(enum archive_format format);

/* The format that a file's ending names, or ARCHIVE_UNKNOWN. */
enum archive_format compress_format_of(const char *path);
