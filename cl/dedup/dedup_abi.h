/* What the host and the deduplication kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_DEDUP_ABI_H
#define VRAMFS_DEDUP_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * fingerprint.cl: a work-group takes one tile, or one pair of tiles, and writes one result to
 * `output`.
 */

#define FINGERPRINT_GROUP_SIZE 256U

/* The hash of a tile that is padded with zeros to whole XXH3 blocks. `input` is XXH3's secret. */
struct fingerprint {
    uint32_t low, high; /* XXH3, 64 bits */
    uint32_t nonzero;   /* 0 only if every byte is zero */
};

#endif
