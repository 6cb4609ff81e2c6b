/*
 * The archives that vramfs writes are compressed in pieces: runs of 64 KiB that can each be
 * decompressed alone. An index near the end lists their compressed sizes, so that kernels can
 * decompress all pieces in parallel. docs/internals/formats.md specifies the format.
 */
#pragma once

#include "base/base.h"
#include "base/buf.h"

/* The decompressed size; only the last piece of a tar stream or zip member is shorter. */
#define PIECE_BYTES 65536U
/* A flag in a size: the piece is an LZ4 block that is stored uncompressed. */
#define PIECE_STORED 0x80000000U
#define PIECE_MAX_COMPRESSED (PIECE_BYTES + 1024U)

/* An archive with more pieces, which means over 1 TiB, is written without an index. */
#define PIECE_INDEX_MAX_PIECES (1U << 24)

/* The headers of our tar.lz4 and tar.gz. The first piece follows; in LZ4, after its size word. */
#define PIECE_LZ4_HEADER "\x04\x22\x4d\x18\x70\x40\xad"
#define PIECE_LZ4_HEADER_BYTES 7U
#define PIECE_GZIP_HEADER "\x1f\x8b\x08\0\0\0\0\0\x04\x03"
#define PIECE_GZIP_HEADER_BYTES 10U
#define PIECE_ZSTD_MAGIC "\x28\xb5\x2f\xfd"

/*
 * What follows the last LZ4 piece: the frame's end mark, and the header of a skippable frame that
 * holds the order sum (see piece_order_sum()).
 */
#define PIECE_LZ4_END "\0\0\0\0\x57\x2a\x4d\x18\x04\0\0\0"
#define PIECE_LZ4_END_BYTES 12U
#define PIECE_LZ4_TRAILER_BYTES (PIECE_LZ4_END_BYTES + 4)

/* The empty final block that follows the last Deflate piece. */
#define PIECE_DEFLATE_END "\x03\0"
#define PIECE_DEFLATE_END_BYTES 2U

/* Other programs' zstd frames count as pieces too, up to these sizes. */
#define PIECE_MAX_FRAME_LENGTH (1U << 20)
#define PIECE_MAX_FRAME_BYTES (PIECE_MAX_FRAME_LENGTH + 8192U)

enum piece_container {
    PIECES_IN_LZ4,
    PIECES_IN_GZIP,
    PIECES_IN_ZIP,
    PIECES_IN_ZSTD, /* each piece is a frame, and the index is a seek table */
};

/* All zeros is an empty index. */
struct piece_index {
    struct buf sizes;     /* of uint32_t: each piece's compressed bytes, without framing */
    struct buf lengths;   /* of uint32_t: each one decompressed; empty if all are as we cut them */
    uint64_t plain_bytes; /* the decompressed size of all pieces */
    /* Set by piece_index_read(): the offset where the index and its wrapping begin. */
    uint64_t start;
};

static inline size_t piece_count(const struct piece_index *index)
{
    return BUF_COUNT(&index->sizes, uint32_t);
}

static inline uint32_t piece_size(const struct piece_index *index, size_t piece)
{
    return BUF_ITEMS(&index->sizes, uint32_t)[piece];
}

static inline uint32_t piece_length(const struct piece_index *index, size_t piece)
{
    return index->lengths.length
               ? BUF_ITEMS(&index->lengths, uint32_t)[piece]
               : (uint32_t)min_u64(index->plain_bytes - piece * (uint64_t)PIECE_BYTES, PIECE_BYTES);
}

/* The offset of the first piece's compressed bytes. */
static inline uint64_t piece_first_offset(enum piece_container container)
{
    return container == PIECES_IN_LZ4    ? PIECE_LZ4_HEADER_BYTES + 4
           : container == PIECES_IN_GZIP ? PIECE_GZIP_HEADER_BYTES
                                         : 0;
}

/* The distance from a piece of that size to the next. */
static inline uint32_t piece_stride(enum piece_container container, uint32_t size)
{
    return (size & ~PIECE_STORED) + (container == PIECES_IN_LZ4 ? 8 : 0);
}

void piece_index_add(struct piece_index *index, uint32_t size, uint32_t plain_bytes);

/*
 * The order sum chains the checksums of all LZ4 blocks, so that a missing or misplaced block is
 * noticed. It starts as 0. Returns the sum after one more block, whose checksum is `block_sum`.
 */
uint32_t piece_order_sum(uint32_t before, uint32_t block_sum);

/* Adds the index to `out`, wrapped for its container. Fails with -ENOMEM. */
int piece_index_write(const struct piece_index *index, enum piece_container container,
                      struct buf *out);

/* Reads exactly `length` bytes of the archive. Returns 0 or a negative errno. */
typedef int piece_read_fn(void *context, uint64_t offset, void *data, size_t length);

/*
 * Reads the index that ends at `end`: the file's size or, in a zip, the start of the central
 * directory. Nothing past `end` is read. Fails with -ENODATA if the index is missing, damaged or of
 * another version; the archive must then be read like any other program's. Call piece_index_free()
 * either way.
 *
 * On success each size is 1 to PIECE_MAX_COMPRESSED, and the pieces fit before `start`. In LZ4 and
 * gzip the header is ours, `plain_bytes` agrees with the count, and the framed pieces reach exactly
 * to `start`. So do those of zstd, which have the limits of frames instead. In a zip the caller
 * must check the sizes against the members.
 */
int piece_index_read(struct piece_index *index, enum piece_container container, uint64_t end,
                     piece_read_fn *read, void *context);

/* Like piece_index_read() for a whole file in LZ4, gzip or zstd, and tells which it is. */
int piece_index_find(struct piece_index *index, enum piece_container *container, uint64_t size,
                     piece_read_fn *read, void *context);

/* Whether the pieces are cut and bounded as ours are, so that each is one chunk of the contents. */
bool piece_index_is_regular(const struct piece_index *index);

void piece_index_free(struct piece_index *index);
