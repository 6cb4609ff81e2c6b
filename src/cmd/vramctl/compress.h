/* vramctl compress and decompress, which treat their files as gzip does. */
#pragma once

#include "proto/request.h"

/* Returns the exit status. Failures have been reported. */
int compress_command(const struct request *request);
