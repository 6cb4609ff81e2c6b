/* The code for each format behind archive_write(). Both leave their outcome in `writer->status`. */
#pragma once

#include "tools/archive/writer.h"

void archive_write_tar(struct archive_writer *writer, const struct archive_order *order);
void archive_write_zip(struct archive_writer *writer);
