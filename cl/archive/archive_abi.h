/* What the host and the archive kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_ARCHIVE_ABI_H
#define VRAMFS_ARCHIVE_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * gather.cl takes job_params. A work-group copies one tile to the offset in `output` that the
 * tile's note gives. Here a tile's `offset` need not be aligned, and it may be longer than a chunk.
 */

#define GATHER_GROUP_SIZE 256U

/* tar_headers.cl: a work-item takes a block. */

#define TAR_SCAN_GROUP_SIZE 64U
#define TAR_SCAN_BLOCK 512U
#define TAR_SCAN_SLOTS 8192U
#define TAR_SCAN_EXTENSION 8U /* the most blocks after a header that are copied with it */

/*
 * The result of the scan. The slots follow it in scratch, and hold copies of blocks in no
 * particular order.
 */
struct tar_scan {
    uint32_t count; /* blocks found; 0 at first, and may end above TAR_SCAN_SLOTS */
    uint32_t unused[3];
    uint32_t blocks[TAR_SCAN_SLOTS]; /* the number of the block that each slot holds */
};

struct tar_scan_params {
    uint32_t blocks; /* in scratch, at a multiple of 16 */
    uint32_t block_count;
    uint32_t scan; /* the struct tar_scan; in scratch, at a multiple of 16 */
};

#endif
