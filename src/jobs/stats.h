/* The figures of a volume. */
#pragma once

#include "fs/fs.h"

/* Adds "key value" lines, or one JSON object with the same keys. */
void stats_print(struct fs *fs, bool json, struct buf *out);
