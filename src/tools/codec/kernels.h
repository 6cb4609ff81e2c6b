/* The kernels of encode and decode. */
#pragma once

#include "codec/codec_abi.h"
#include "kernels/kernel.h"

extern const struct kernel kernel_encode, kernel_decode_count, kernel_decode;

/* All of those, ended by NULL. */
extern const struct kernel *const codec_kernels[];
