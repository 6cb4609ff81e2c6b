/* The figures of a volume. */
#pragma once

#include "jobs/jobs.h"

/* Adds "key value" lines, or one JSON object with the same keys. */
void stats_print(struct jobs *jobs, bool json, struct buf *out);
