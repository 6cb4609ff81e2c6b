/*
 * The commands that move files onto the card and off it: fetch, evict, release and reclaim.
 * options.c has their command lines.
 */
#pragma once

#include "base/size.h"
#include "proto/request.h"

extern const struct operation operation_fetch, operation_evict, operation_release,
    operation_reclaim;

struct residency_options {
    bool keep, sleep;
    struct size_spec size; /* to release; zeroed for all */
    const char *spill;
};

static inline struct residency_options *residency_options(const struct request *request)
{
    return request->options;
}
