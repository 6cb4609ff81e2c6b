/* The writers behind archive_write(). They leave their outcome in the writer. */
#pragma once

#include "tools/archive/writer.h"

void archive_write_tar(struct archive_writer *writer, const struct archive_order *order);
void archive_write_zip(struct archive_writer *writer);
