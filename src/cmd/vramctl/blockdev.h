/* vramctl blockdev: a reserved file behind a loop device. */
#pragma once

#include "proto/request.h"

/* No daemon knows this one: it is all done by system calls. */
extern const struct operation operation_blockdev;

/* Prints the device's name. After a failure a file has its old size and bytes, or is gone if new.
 */
int blockdev_command(const struct request *request, struct error *error);
