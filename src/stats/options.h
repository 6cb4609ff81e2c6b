/* The commands that report on a volume. */
#pragma once

#include "proto/request.h"

/* The most that the answer to `top` lists. */
#define TOP_MAX_JOBS 64
#define TOP_MAX_MAPPINGS 64

struct report_options {
    bool human;        /* for stats */
    uint64_t interval; /* for top, in nanoseconds; 0 if not given */
};

static inline struct report_options *report_options(const struct request *request)
{
    return request->options;
}

extern const struct operation operation_stats, operation_top, operation_jobs, operation_mappings;
