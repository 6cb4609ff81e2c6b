/* The commands that report on a volume. They have no options of their own. */
#pragma once

#include "proto/request.h"

/* The most that the answer to `top` lists. */
#define TOP_MAX_JOBS 64
#define TOP_MAX_MAPPINGS 64

extern const struct operation operation_stats, operation_top, operation_jobs, operation_mappings;
