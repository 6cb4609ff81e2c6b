/* The kernel that finds the headers in a tar stream. */
#pragma once

#include "archive/archive_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_tar_headers;

/* All of those, ended by NULL. */
extern const struct kernel *const extract_kernels[];
