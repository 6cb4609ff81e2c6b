/* The index that lets our own archives be decompressed in parallel; docs/formats.md specifies it.
 */
#pragma once

#include "base/buf.h"

#define PIECE_BYTES 65536U       /* decompressed; only the last of a stream or member has fewer */
#define PIECE_STORED 0x80000000U /* in a size: an LZ4 block that is not compressed */
#define PIECE_MAX_COMPRESSED (PIECE_BYTES + 1024U)

/* A longer archive, of over 1 TiB, is given no index. */
#define PIECE_INDEX_MAX_PIECES (1U << 24)

/* What a tar.lz4 and a tar.gz start with. The first piece follows, in LZ4 after its size word. */
#define PIECE_LZ4_HEADER "\x04\x22\x4d\x18\x70\x40\xad"
#define PIECE_LZ4_HEADER_BYTES 7U
#define PIECE_GZIP_HEADER "\x1f\x8b\x08\0\0\0\0\0\x04\x03"
#define PIECE_GZIP_HEADER_BYTES 10U

/* The frame's end mark follows the last LZ4 piece, then a skippable frame with the order sum. */
#define PIECE_LZ4_END "\0\0\0\0\x57\x2a\x4d\x18\x04\0\0\0"
#define PIECE_LZ4_END_BYTES 12U
#define PIECE_LZ4_TRAILER_BYTES (PIECE_LZ4_END_BYTES + 4)

/* The empty final block that follows the last Deflate piece. */
#define PIECE_DEFLATE_END "\x03\0"
#define PIECE_DEFLATE_END_BYTES 2U

enum piece_container {
    PIECES_IN_LZ4,
    PIECES_IN_GZIP,
    PIECES_IN_ZIP,
};

/* All zeros is an empty one. */
struct piece_index {
    struct buf sizes;     /* of uint32_t: each piece's compressed bytes, without framing */
    uint64_t plain_bytes; /* of all pieces */
    uint64_t start;       /* set by piece_index_read(): where it and its wrapping begin */
};

static inline size_t piece_count(const struct piece_index *index)
{
    return BUF_COUNT(&index->sizes, uint32_t);
}

static inline uint32_t piece_size(const struct piece_index *index, size_t piece)
{
    return BUF_ITEMS(&index->sizes, uint32_t)[piece];
}

void piece_index_add(struct piece_index *index, uint32_t size, uint32_t plain_bytes);

/* The order sum, which starts as 0, after one more LZ4 block that has this checksum. */
uint32_t piece_order_sum(uint32_t before, uint32_t block_sum);

/* Adds the index to `out`, wrapped for its container. Fails with -ENOMEM. */
int piece_index_write(const struct piece_index *index, enum piece_container container,
                      struct buf *out);

/* Reads exactly those bytes of the archive, which lie before `end`. 0 or a negative errno. */
typedef int piece_read_fn(void *context, uint64_t offset, void *data, size_t length);

/*
 * Reads the index that ends at `end`: the file's size or, in a zip, where the central directory
 * starts. -ENODATA if there is none, or it is damaged or of another version; such an archive is to
 * be read as anybody else's. Call piece_index_free() either way.
 *
 * On success each size is 1 to PIECE_MAX_COMPRESSED, and they fit before `start`. In LZ4 and gzip
 * the header is ours, `plain_bytes` agrees with the count, and the framed pieces reach exactly to
 * `start`. The caller checks a zip's sizes against its members.
 */
int piece_index_read(struct piece_index *index, enum piece_container container, uint64_t end,
                     piece_read_fn *read, void *context);

void piece_index_free(struct piece_index *index);
