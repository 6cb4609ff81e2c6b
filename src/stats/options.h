/* The commands that report on a volume. They have no options of their own. */
#pragma once

#include "proto/request.h"

#define TOP_MAX_JOBS 64 /* that the answer to `top` lists */

extern const struct operation operation_stats, operation_top, operation_jobs;
