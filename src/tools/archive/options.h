/* The formats that archive writes. */
#pragma once

#include "base/log.h"
#include "proto/request.h"

enum archive_format {
    ARCHIVE_UNKNOWN,
    ARCHIVE_ZIP,
    ARCHIVE_TAR,
    ARCHIVE_TAR_GZ,
    ARCHIVE_TAR_LZ4,
    ARCHIVE_TAR_ZST,
};

/* Tells the format from the end of the file's name, in any letter case. */
enum archive_format archive_format_of(const char *path);

/* The format's usual file name ending, with no leading dot. */
const char *archive_format_name(enum archive_format format);

struct archive_options {
    enum archive_format format;
};

extern const struct operation operation_archive;

static inline struct archive_options *archive_options(const struct request *request)
{
    return request->options;
}
