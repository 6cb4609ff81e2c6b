/* The counts of base/trace.h, for people and for programs. */
#pragma once

#include "base/trace.h"
#include "job/runner.h"

/* With its bytes as stats_bytes_for() gives them. */
struct trace_summary trace_summary_for(const struct jobs *jobs, uid_t reader, enum trace_path path);

/* Adds a table with a row for each path, or one JSON object with a card for each. */
void trace_print(const struct jobs *jobs, uid_t reader, bool json, struct buf *out);
