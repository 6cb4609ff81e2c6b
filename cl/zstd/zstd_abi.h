/* What the host and the zstd kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_ZSTD_ABI_H
#define VRAMFS_ZSTD_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * zstd_compress.cl and zstd_decompress.cl: a work-group takes one frame of RFC 8878.
 *
 * Compression takes compress_params and ignores `saving_shift`. It makes a frame of one block, with
 * the size and the checksum of its contents. A tile's note is where in `output` the frame goes, a
 * multiple of 4. The kernel works in ZSTD_BOUND(length) bytes there, and gives size 0 only if they
 * do not fit.
 *
 * Decompression takes decompress_params, with the whole frame in a task's head. The task fails
 * unless that is exactly one frame, which needs no dictionary, gives `length` bytes and has the
 * right checksum or none. A skippable frame gives no bytes. So that no input takes long, the task
 * also fails past the limits below.
 */

#define ZSTD_GROUP_SIZE 256U
#define ZSTD_BOUND(length) ((length) + 16U)
#define ZSTD_MOST_LENGTH (1U << 20)
#define ZSTD_MOST_BYTES (ZSTD_MOST_LENGTH + 8192U)
#define ZSTD_MOST_BLOCKS 128U

#endif
