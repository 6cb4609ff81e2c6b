/* A coarse picture of what a card's memory holds, for display. */
#pragma once

#include <stdint.h>

#define MEMORY_MAP_CELLS 2048

/* What one chunk of device memory is used for. */
enum memory_use {
    MEMORY_FREE,
    MEMORY_RAW,
    MEMORY_SMALL,      /* cut into cells, for short data */
    MEMORY_COMPRESSED, /* a page of blobs */
    MEMORY_USES,
};

/* One of the equal parts that the picture is divided into. This is not a cell of the allocator. */
struct memory_cell {
    uint32_t chunks[MEMORY_USES];
};

struct memory_map {
    uint64_t bytes;
    uint64_t cell_count;
    struct memory_cell cells[MEMORY_MAP_CELLS];
};
