/* The host's share of a pax stream: headers, and the maps of sparse files. */
#pragma once

#include "format/tar_block.h"
#include "tools/archive/members.h"

struct tar_extent {
    uint64_t offset, length;
};

/* The file's first range of data from `offset` on. Past the last, it is empty and at the file's
 * end. */
struct tar_extent tar_extent_from(const struct store_file *file, uint64_t offset);

/* All zeros at first. It keeps its buffers from one member to the next. */
struct tar_header {
    bool has_data; /* the file's extents follow the header and any map */
    bool in_map;   /* call tar_header_add_map() */

    /* Private. */
    struct buf name, link, records, text;
    uint64_t mapped, map_bytes; /* how far into the file the map has come, and its length so far */
    struct members_prefix_cache prefix_cache;
};

/* Adds all that precedes the member's data to `out`, but for the rest of a map. Fails with -ENOMEM.
 */
int tar_header_add(struct tar_header *header, const struct members *members, size_t member,
                   struct buf *out);

/* Adds some more of a sparse file's map. The whole can be several times the file's metadata. */
int tar_header_add_map(struct tar_header *header, const struct store_file *file, struct buf *out);

/* `records` are as in an archive_order. */
int tar_header_add_global(struct tar_header *header, const char *const *records, struct buf *out);

/* Adds the zeros that follow `length` bytes. */
void tar_add_padding(struct buf *out, uint64_t length);

void tar_header_free(struct tar_header *header);
