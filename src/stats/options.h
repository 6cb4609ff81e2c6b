/* The commands that report on a volume. They have no options of their own. */
#pragma once

#include "proto/request.h"

extern const struct operation operation_stats, operation_top, operation_jobs;
