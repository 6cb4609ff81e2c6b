/* What the host and the deduplication kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_DEDUP_ABI_H
#define VRAMFS_DEDUP_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/* fingerprint.cl: a work-group takes a tile, or a pair of tiles, and `output` has a result for
 * each. */

#define FINGERPRINT_GROUP_SIZE 256U

/* Of the tile, padded with zeros to whole XXH3 blocks. `input` is the secret. */
struct fingerprint {
    uint32_t low, high; /* XXH3, 64 bits */
    uint32_t nonzero;   /* 0 only if all bytes are */
};

#endif
