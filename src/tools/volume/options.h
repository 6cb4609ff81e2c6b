/* The commands that inspect or change how a volume is laid out. */
#pragma once

#include "base/size.h"
#include "proto/request.h"

extern const struct operation operation_chunks, operation_resize, operation_fsck;

static inline struct size_spec *resize_size(const struct request *request)
{
    return request->options;
}
