/* What the host and the LZ4 kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_LZ4_ABI_H
#define VRAMFS_LZ4_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/* lz4_compress.cl and lz4_decompress.cl: a work-group takes one standard LZ4 block, of at most a
 * chunk. */

#define LZ4_GROUP_SIZE 256U

#endif
