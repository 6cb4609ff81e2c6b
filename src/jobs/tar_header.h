/* The host's share of a pax stream: headers, and the maps of sparse files. */
#pragma once

#include "jobs/archive_members.h"
#include "unpack/tar_block.h"

struct tar_extent {
    uint64_t offset, length;
};

/* All zeros at first. It keeps its buffers from one member to the next. */
struct tar_header {
    struct buf extents; /* of struct tar_extent: the ranges of the file that follow the header */

    /* Private. */
    struct buf name, link, records, text, map;
};

/* Adds all that precedes the member's data to `out`. Fails with -ENOMEM. */
int tar_header_add(struct tar_header *header, const struct members *members, size_t member,
                   struct buf *out);

/* `records` are as in an archive_order. */
int tar_header_add_global(struct tar_header *header, const char *const *records, struct buf *out);

/* Adds the zeros that follow `length` bytes. */
void tar_add_padding(struct buf *out, uint64_t length);

void tar_header_free(struct tar_header *header);
