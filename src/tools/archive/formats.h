/* The writers behind archive_write(). They leave their outcome in the press. */
#pragma once

#include "tools/archive/writer.h"

void archive_write_tar(struct press *press, const struct archive_order *order);
void archive_write_zip(struct press *press);
