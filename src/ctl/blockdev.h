/* vramctl blockdev: a reserved file behind a loop device. */
#pragma once

#include "request/request.h"

/* No daemon knows this one: it is all done by system calls. */
extern const struct operation operation_blockdev;

/* Prints the device's name. After a failure the file is as it was, or gone if it was new. */
int blockdev_command(const struct request *request, struct error *error);
