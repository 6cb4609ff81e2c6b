/* The kernel that finds the headers in a tar stream. */
#pragma once

#include "archive/archive_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_tar_headers;

/* The kernels above, ended by NULL, for job_type.kernels. */
extern const struct kernel *const extract_kernels[];
