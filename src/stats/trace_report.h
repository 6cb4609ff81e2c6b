/* The counts of base/trace.h, for people and for programs. */
#pragma once

#include "base/trace.h"
#include "job/runner.h"

/* trace_summarize(), with its count of bytes rounded by stats_bytes_for(). */
struct trace_summary trace_summary_for(const struct jobs *jobs, uid_t reader, enum trace_path path);

/* Adds a table with a row for each path, or one JSON object with a key for each. */
void trace_print(const struct jobs *jobs, uid_t reader, bool json, struct buf *out);
