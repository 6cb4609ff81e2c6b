/* What the host and the hash kernels agree on. The rules of common/abi.h hold here too. */
#ifndef VRAMFS_HASH_ABI_H
#define VRAMFS_HASH_ABI_H

#ifndef __OPENCL_VERSION__
#include "common/abi.h"
#endif

/*
 * The hashes that are parallel inside a file: a work-group takes a tile, and writes sums. If a tile
 * has several blocks, its note is where their sums start, in blocks. If it is one block, its note
 * is its place among the launch's tiles of its file.
 */
struct hash_params {
    struct job_params job;
    uint32_t first_chunk_low, first_chunk_high; /* the place of tile 0 in its file */
};

/* xxh3.cl: `input` is the secret. */

#define XXH3_GROUP_SIZE 128U
#define XXH3_BLOCK_BYTES 1024U
#define XXH3_STRIPE_BYTES 64U
#define XXH3_SECRET_BYTES 192U

/* blake3.cl */

#define BLAKE3_LEAF_BYTES 1024U
#define BLAKE3_LEAVES (CHUNK_BYTES / BLAKE3_LEAF_BYTES) /* and work-items of a group */

/* crc.cl: `input` is the tables. */

#define CRC_COLUMNS 128U /* work-items of a group */
#define CRC_ROW_BYTES (CRC_COLUMNS * 16)
#define CRC_NIBBLES 32 /* of a column */

struct crc_tables {
    uint32_t polynomial;
    uint32_t nibbles[CRC_NIBBLES * 16]; /* what each value in each place adds, one row on */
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

/* serial.cl: `output` holds a slice for each work-item, and the kernel updates their states. */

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
