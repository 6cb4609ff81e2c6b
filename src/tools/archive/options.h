/* The formats that archive writes. */
#pragma once

#include "base/log.h"

enum archive_format {
    ARCHIVE_UNKNOWN,
    ARCHIVE_ZIP,
    ARCHIVE_TAR,
    ARCHIVE_TAR_GZ,
    ARCHIVE_TAR_LZ4,
    ARCHIVE_TAR_ZST,
};

/* By the file's ending, in any letter case. */
enum archive_format archive_format_of(const char *path);

/* Its usual ending, with no dot. */
const char *archive_format_name(enum archive_format format);
