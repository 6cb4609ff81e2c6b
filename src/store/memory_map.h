/* What a device's memory holds, part by part. */
#pragma once

#include <stdint.h>

#define MEMORY_MAP_CELLS 2048

/* Of a chunk. */
enum memory_use {
    MEMORY_FREE,
    MEMORY_RAW,
    MEMORY_SMALL,      /* cut up, for short chunks */
    MEMORY_COMPRESSED, /* a page of blobs */
    MEMORY_USES,
};

struct memory_cell {
    uint32_t chunks[MEMORY_USES];
};

struct memory_map {
    uint64_t bytes;
    uint64_t cell_count;
    struct memory_cell cells[MEMORY_MAP_CELLS];
};
