/* The kernel that joins ranges of bytes, for writing archives and for reading them. */
#pragma once

#include "archive/archive_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_gather;

/* All of those, ended by NULL. */
extern const struct kernel *const archive_kernels[];
