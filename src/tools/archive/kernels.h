/* The kernel that joins ranges of bytes, for writing archives and for reading them. */
#pragma once

#include "archive/archive_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_gather;

/* The kernels above, ended by NULL, for job_type.kernels. */
extern const struct kernel *const archive_kernels[];
