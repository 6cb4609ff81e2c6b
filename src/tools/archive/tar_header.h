/* The parts of a pax tar stream that the host makes: headers, and the maps of sparse files. */
#pragma once

#include "format/tar_block.h"
#include "tools/archive/members.h"

struct tar_extent {
    uint64_t offset, length;
};

/*
 * Returns the file's first range of data from `offset` on. Past the last one, returns an empty
 * range at the file's end.
 */
struct tar_extent tar_extent_from(const struct store_file *file, uint64_t offset);

/*
 * The state of the current member's header. It starts as all zeros, and is reused for each member.
 */
struct tar_header {
    bool has_data; /* the file's extents follow the header and any map */
    bool in_map;   /* the sparse map is incomplete: call tar_header_add_map() until this is false */

    /* Private. */
    struct buf name, link, records, text;
    /* The file offset that the map has reached, and the map's length so far. */
    uint64_t mapped, map_bytes;
    struct members_prefix_cache prefix_cache;
};

/*
 * Adds to `out` all that precedes the member's data, except for the extents of a sparse map (see
 * `in_map`). Fails with -ENOMEM.
 */
int tar_header_add(struct tar_header *header, const struct members *members, size_t member,
                   struct buf *out);

/*
 * Adds the next part of a sparse file's map. It is made in parts because the whole map can take
 * several times as much memory as the file's metadata.
 */
int tar_header_add_map(struct tar_header *header, const struct store_file *file, struct buf *out);

/* Adds a global pax header. `records` is as `global_records` in struct archive_order. */
int tar_header_add_global(struct tar_header *header, const char *const *records, struct buf *out);

/* Adds the zeros that pad `length` bytes to a whole block. */
void tar_add_padding(struct buf *out, uint64_t length);

void tar_header_free(struct tar_header *header);
