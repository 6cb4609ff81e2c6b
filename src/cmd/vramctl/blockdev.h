/* vramctl blockdev: a reserved file behind a loop device. */
#pragma once

#include "proto/request.h"

/* The daemon has no job for this operation: vramctl does it all with system calls. */
extern const struct operation operation_blockdev;

/*
 * Sets up the device and prints its name. After a failure, a file that existed keeps its size and
 * contents, and a new one is removed.
 */
int blockdev_command(const struct request *request, struct error *error);
