/* What the host and the hash kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_HASH_ABI_H
#define VRAMFS_HASH_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * Parameters of the hashes that are parallel inside a file. A work-group takes one tile and writes
 * its sums. For XXH3, which has a sum for each 1 KiB block, a tile's note is the index in `output`
 * of its first block. For the hashes with one sum for each tile, the note is the tile's index among
 * its file's tiles in this launch.
 */
struct hash_params {
    struct job_params job;
    uint32_t first_chunk_low, first_chunk_high; /* the index of tile 0 in its file */
};

/* xxh3.cl: `input` is the secret. */

#define XXH3_GROUP_SIZE 128U
#define XXH3_BLOCK_BYTES 1024U
#define XXH3_STRIPE_BYTES 64U
#define XXH3_SECRET_BYTES 192U

/* blake3.cl */

#define BLAKE3_LEAF_BYTES 1024U
#define BLAKE3_LEAVES (CHUNK_BYTES / BLAKE3_LEAF_BYTES) /* also the size of a work-group */

/* crc.cl: `input` is the tables. */

#define CRC_COLUMNS 128U /* work-items of a group */
#define CRC_ROW_BYTES (CRC_COLUMNS * 16)
#define CRC_NIBBLES 32 /* in one column's 16 bytes */

struct crc_tables {
    uint32_t polynomial;
    /* What each value of each nibble adds to the remainder, one row further on. */
    uint32_t nibbles[CRC_NIBBLES * 16];
    uint32_t to_row_start[CRC_COLUMNS]; /* factors that move a remainder back from a column */
};

/* xxh32.cl: XXH32 with seed 0 of each range. Launch XXH32_GROUPS(range_count) groups. */

#define XXH32_GROUP_SIZE 64U
#define XXH32_GROUP_RANGES 4U
#define XXH32_GROUPS(ranges) (((ranges) + XXH32_GROUP_RANGES - 1) / XXH32_GROUP_RANGES)
#define XXH32_LONGEST (2 * CHUNK_BYTES)

struct xxh32_params {
    uint32_t ranges; /* in scratch */
    uint32_t range_count;
    uint32_t sums; /* in scratch, a word for each range */
};

/*
 * serial.cl: `output` holds one serial_slice for each work-item, and the kernel updates their
 * states. A *slice* is a run of tiles of one file.
 */

#define SERIAL_GROUP_SIZE 32U /* small, to spread few files over many compute units */
#define SERIAL_SLICE_TILES 4U /* at most; a work-item needs about 2 ms for each */

struct serial_slice {
    uint32_t first_tile, end_tile;
    uint32_t size_low, size_high; /* of the file */
    uint32_t state[8];
};

#define FNV_BASIS 0xcbf29ce484222325UL
#define FNV_PRIME 0x100000001b3UL

#endif
