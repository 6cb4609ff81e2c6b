/* What the library keeps for each thread: why it failed, and which path a transfer took. */
#pragma once

#include <vramfs/vramfs.h>

#include "base/log.h"

/* Gives `status` back, and keeps the reason if that is negative. */
int64_t report_result(int64_t status, const struct error *error);

void report_path(enum vramfs_path path, const char *reason);
