/* The kernels that belong to no one tool. Every device has them from the start. */
#pragma once

#include "dedup/dedup_abi.h"
#include "deflate/deflate_abi.h"
#include "kernels/kernel.h"
#include "lz4/lz4_abi.h"
#include "zstd/zstd_abi.h"

extern const struct kernel kernel_loop, kernel_move, kernel_lz4_compress, kernel_lz4_decompress,
    kernel_deflate_compress, kernel_deflate_decompress, kernel_zstd_compress,
    kernel_zstd_decompress, kernel_fingerprint, kernel_compare;

/* All of the kernels above. The list ends with NULL. */
extern const struct kernel *const builtin_kernels[];
