/* The counts of util/trace.h, for people and for programs. */
#pragma once

#include "util/buf.h"

/* Adds a table with a row for each path, or one JSON object with a member for each. */
void trace_print(bool json, struct buf *out);
