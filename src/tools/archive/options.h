/* The options of archive, and the formats that it writes. */
#pragma once

#include "base/log.h"
#include "proto/request.h"
#include "tools/archive/operands.h"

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
    struct buf exclusions; /* see format/tar_names.h */
    struct archive_operands operands;
};

extern const struct operation operation_archive;

static inline struct archive_options *archive_options(const struct request *request)
{
    return request->options;
}

/* For the option -X, of extract too: adds the globs in that file to `exclusions`. */
int archive_exclude_from(struct request *request, const char *path, struct buf *exclusions,
                         struct error *error);
