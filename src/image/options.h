/* The options of save and unmount. */
#pragma once

#include "tools/archive/options.h"

struct save_options {
    enum archive_format format; /* of the request's `output`, if it has one */
    bool if_changed;
    bool wait, yes; /* for vramctl's part of an unmount */
};

extern const struct operation operation_save, operation_unmount;

static inline struct save_options *save_options(const struct request *request)
{
    return request->options;
}
