/* The figures of stats and of trace in Prometheus's text format. */
#pragma once

#include "jobs/stats.h"

void metrics_print(const struct stats *stats, struct buf *out);
