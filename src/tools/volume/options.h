/*
 * The commands that inspect or change how a volume is laid out: chunks, resize and fsck. options.c
 * has their command lines, and each has its job in the file of its name.
 */
#pragma once

#include "base/size.h"
#include "proto/request.h"

extern const struct operation operation_chunks, operation_resize, operation_fsck;

static inline struct size_spec *resize_size(const struct request *request)
{
    return request->options;
}
