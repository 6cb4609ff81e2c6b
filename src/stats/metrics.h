/* The figures of stats and of trace in Prometheus's text format. */
#pragma once

#include "job/runner.h"

void metrics_print(struct jobs *jobs, uid_t reader, struct buf *out);
