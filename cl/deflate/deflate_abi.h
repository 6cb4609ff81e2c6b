/* What the host and the Deflate kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_DEFLATE_ABI_H
#define VRAMFS_DEFLATE_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * deflate_compress.cl and deflate_decompress.cl: a work-group takes one piece, of 1 to CHUNK_BYTES
 * bytes. A piece is Deflate blocks, none of them final, that refer to nothing before the piece and
 * end on a byte boundary. So pieces can be joined, and the bytes 03 00 end the stream.
 *
 * Compression takes compress_params and ignores `saving_shift`. A tile's note is where in `output`
 * its piece goes, at any alignment. It gives size 0 only if DEFLATE_BOUND(length) bytes do not fit
 * there, and writes nothing past the piece. It needs no other scratch.
 *
 * Decompression takes decompress_params. A task fails unless its piece gives exactly `length` bytes
 * and ends with its last bit. So that no input takes long, it also fails past the limits below.
 */

#define DEFLATE_GROUP_SIZE 256U
#define DEFLATE_BOUND(length) ((length) + 16U)
#define DEFLATE_MOST_BYTES (2 * CHUNK_BYTES)
#define DEFLATE_MOST_BLOCKS 1024U

#endif
