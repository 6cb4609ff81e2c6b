/* The parts of a zip that the host makes. Each function adds one record to `out`. */
#pragma once

#include "fs/view.h"

/* What is known of a member only once it is written. */
struct zip_facts {
    uint64_t offset; /* of its local header */
    uint64_t compressed_bytes;
    uint32_t crc;
};

struct zip_member {
    const struct view_entry *entry;
    const struct view_node *node;
    const struct buf *name;
    struct zip_facts *facts;
};

/*
 * Adds a local header. For a file with data, the caller then adds the Deflate stream and a
 * descriptor. For any other member this adds all there is, and sets the size and CRC in `facts`.
 */
void zip_add_local(struct buf *out, struct zip_member member);
void zip_add_descriptor(struct buf *out, struct zip_member member);
void zip_add_central(struct buf *out, struct zip_member member);

/* All that follows the central directory, which lies from `start` to `end`. */
void zip_add_end(struct buf *out, uint64_t count, uint64_t start, uint64_t end);
