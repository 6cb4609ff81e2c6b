/* The hash kernels. Archives use those for CRC and XXH32 too. */
#pragma once

#include "hash/hash_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_xxh3_blocks, kernel_blake3, kernel_crc, kernel_xxh32,
    kernel_sha256, kernel_sha1, kernel_md5, kernel_fnv1a64;

/* The kernels above, ended by NULL, for job_type.kernels. */
extern const struct kernel *const hash_kernels[];
