/* What the host and the archive kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_ARCHIVE_ABI_H
#define VRAMFS_ARCHIVE_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * gather.cl takes job_params. A work-group copies a tile, whose `offset` need not be aligned and
 * which may be longer than a chunk, to the place in `output` that its note gives.
 */

#define GATHER_GROUP_SIZE 256U

/* tar_headers.cl: a work-item takes a block. */

#define TAR_SCAN_GROUP_SIZE 64U
#define TAR_SCAN_BLOCK 512U
#define TAR_SCAN_SLOTS 8192U
#define TAR_SCAN_EXTENSION 8U /* blocks after a header that are taken with it, at most */

/* It is followed by the slots, which hold copies of blocks, in no order. */
struct tar_scan {
    uint32_t count; /* 0 at first. It goes on past the slots */
    uint32_t unused[3];
    uint32_t blocks[TAR_SCAN_SLOTS]; /* which one each slot holds */
};

struct tar_scan_params {
    uint32_t blocks; /* in scratch, at a multiple of 16 */
    uint32_t block_count;
    uint32_t scan; /* likewise */
};

#endif
