/* The kernels of encode and decode. */
#pragma once

#include "codec/codec_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_encode, kernel_decode_count, kernel_decode;

/* The kernels above, ended by NULL, for job_type.kernels. */
extern const struct kernel *const codec_kernels[];
