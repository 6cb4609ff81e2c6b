#include "format/piece_index.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "base/le.h"
#include "format/seek_table.h"

#define VERSION 1
#define MAGIC "vramfsIX"
#define FOOTER_BYTES 32U
#define SKIPPABLE_MAGIC 0x184d2a56U

/*
 * In gzip, each part of the index is the extra field of an empty gzip member. These are that
 * member's bytes before the length of the extra field, and after the field.
 */
#define MEMBER_HEAD "\x1f\x8b\x08\x04\0\0\0\0\0\xff"
#define MEMBER_HEAD_BYTES 16U /* with the lengths and the subfield's name */
#define MEMBER_TAIL "\x03\0\0\0\0\0\0\0\0\0"
#define MEMBER_TAIL_BYTES 10U
#define MEMBER_LOAD 32768U

/* For each container, the sizes of the framing around the index, its parts and the pieces. */
static const struct layout {
    unsigned lead, part_head, part_tail;
    const char *header;
    unsigned header_bytes, piece_framing, trailer_bytes;
} layouts[] = {
    [PIECES_IN_LZ4] = {8, 0, 0, PIECE_LZ4_HEADER, PIECE_LZ4_HEADER_BYTES, 8,
                       PIECE_LZ4_TRAILER_BYTES},
    [PIECES_IN_GZIP] = {0, MEMBER_HEAD_BYTES, MEMBER_TAIL_BYTES, PIECE_GZIP_HEADER,
                        PIECE_GZIP_HEADER_BYTES, 0, PIECE_DEFLATE_END_BYTES + 8},
    [PIECES_IN_ZIP] = {0},
};

void piece_index_add(struct piece_index *index, uint32_t size, uint32_t plain_bytes)
{
    if (piece_count(index) <= PIECE_INDEX_MAX_PIECES)
        BUF_PUSH(&index->sizes, size);
    index->plain_bytes += plain_bytes;
}

uint32_t piece_order_sum(uint32_t before, uint32_t block_sum)
{
    uint8_t bytes[sizeof block_sum];
    le_put(bytes, block_sum, sizeof bytes);
    return XXH32(bytes, sizeof bytes, before);
}

void piece_index_free(struct piece_index *index)
{
    buf_free(&index->sizes);
    buf_free(&index->lengths);
}

/* Writing */

static void add_part(struct buf *out, enum piece_container container, const void *data,
                     size_t length)
{
    if (container == PIECES_IN_GZIP) {
        buf_add(out, MEMBER_HEAD, sizeof MEMBER_HEAD - 1);
        le_add(out, length + 4, 2);
        buf_add_string(out, "VI");
        le_add(out, length, 2);
    }
    buf_add(out, data, length);
    if (container == PIECES_IN_GZIP)
        buf_add(out, MEMBER_TAIL, MEMBER_TAIL_BYTES);
}

int piece_index_write(const struct piece_index *index, enum piece_container container,
                      struct buf *out)
{
    size_t count = piece_count(index);
    if (count > PIECE_INDEX_MAX_PIECES)
        return 0;
    if (container == PIECES_IN_ZSTD)
        return seek_table_write(index, out);
    if (container == PIECES_IN_LZ4) {
        le_add(out, SKIPPABLE_MAGIC, 4);
        le_add(out, 4 * count + FOOTER_BYTES, 4);
    }
    uint8_t part[MEMBER_LOAD];
    uint32_t sum = 0;
    for (size_t piece = 0; piece < count;) {
        size_t length = 0;
        for (; piece < count && length < sizeof part; length += 4)
            le_put(part + length, piece_size(index, piece++), 4);
        sum = XXH32(part, length, sum);
        add_part(out, container, part, length);
    }
    le_put(part, count, 8);
    le_put(part + 8, index->plain_bytes, 8);
    le_put(part + 16, XXH32(part, 16, sum), 4);
    le_put(part + 20, VERSION, 4);
    memcpy(part + 24, MAGIC, sizeof MAGIC);
    add_part(out, container, part, FOOTER_BYTES);
    return out->failed || index->sizes.failed ? -ENOMEM : 0;
}

/* Reading */

struct source {
    piece_read_fn *read;
    void *context;
};

static int read_table(struct piece_index *index, const struct layout *layout, size_t count,
                      struct source source, uint32_t *sum)
{
    uint8_t part[MEMBER_LOAD];
    uint64_t at = index->start + layout->lead + layout->part_head;
    while (piece_count(index) < count) {
        size_t length = min_u64(4 * (count - piece_count(index)), sizeof part);
        int status = source.read(source.context, at, part, length);
        if (status)
            return status;
        uint32_t *sizes = buf_extend(&index->sizes, length);
        if (!sizes)
            return -ENOMEM;
        for (size_t i = 0; i < length / 4; i++)
            sizes[i] = (uint32_t)le_get(part + 4 * i, 4);
        *sum = XXH32(part, length, *sum);
        at += length + layout->part_tail + layout->part_head;
    }
    return 0;
}

/*
 * Checks that the index describes this file. An archive that was appended to another, or cut at its
 * front, ends in an index that does not.
 */
static int check_pieces(const struct piece_index *index, enum piece_container container,
                        struct source source)
{
    const struct layout *layout = &layouts[container];
    uint64_t end = layout->header_bytes + layout->trailer_bytes;
    for (size_t i = 0; i < piece_count(index); i++) {
        uint32_t size = piece_size(index, i) & (container == PIECES_IN_LZ4 ? ~PIECE_STORED : ~0U);
        if (!size || size > PIECE_MAX_COMPRESSED)
            return -ENODATA;
        end += size + layout->piece_framing;
    }
    if (!layout->header)
        return end <= index->start ? 0 : -ENODATA;
    if (end != index->start || div_up(index->plain_bytes, PIECE_BYTES) != piece_count(index))
        return -ENODATA;
    char header[PIECE_GZIP_HEADER_BYTES];
    int status = source.read(source.context, 0, header, layout->header_bytes);
    return !status && memcmp(header, layout->header, layout->header_bytes) != 0 ? -ENODATA : status;
}

int piece_index_read(struct piece_index *index, enum piece_container container, uint64_t end,
                     piece_read_fn *read, void *context)
{
    *index = (struct piece_index){0};
    if (container == PIECES_IN_ZSTD)
        return seek_table_read(index, end, read, context);
    const struct layout *layout = &layouts[container];
    struct source source = {read, context};
    uint8_t footer[FOOTER_BYTES];
    if (end < FOOTER_BYTES + layout->part_tail)
        return -ENODATA;
    int status = read(context, end - FOOTER_BYTES - layout->part_tail, footer, sizeof footer);
    if (status)
        return status;
    uint64_t count = le_get(footer, 8);
    if (memcmp(footer + 24, MAGIC, 8) != 0 || le_get(footer + 20, 4) != VERSION ||
        count > PIECE_INDEX_MAX_PIECES)
        return -ENODATA;
    uint64_t parts = div_up(4 * count, MEMBER_LOAD) + 1;
    uint64_t bytes =
        layout->lead + 4 * count + FOOTER_BYTES + parts * (layout->part_head + layout->part_tail);
    if (bytes > end)
        return -ENODATA;
    index->start = end - bytes;
    index->plain_bytes = le_get(footer + 8, 8);
    uint32_t sum = 0;
    status = read_table(index, layout, count, source, &sum);
    if (!status && XXH32(footer, 16, sum) != le_get(footer + 16, 4))
        status = -ENODATA;
    return status ? status : check_pieces(index, container, source);
}

int piece_index_find(struct piece_index *index, enum piece_container *container, uint64_t size,
                     piece_read_fn *read, void *context)
{
    char start[PIECE_LZ4_HEADER_BYTES];
    *index = (struct piece_index){0};
    *container = PIECES_IN_ZSTD;
    int status = size < sizeof start ? -ENODATA : read(context, 0, start, sizeof start);
    if (status)
        return status;
    if (!memcmp(start, PIECE_LZ4_HEADER, sizeof start))
        *container = PIECES_IN_LZ4;
    else if (!memcmp(start, PIECE_GZIP_HEADER, sizeof start))
        *container = PIECES_IN_GZIP;
    else if (memcmp(start, PIECE_ZSTD_MAGIC, strlen(PIECE_ZSTD_MAGIC)) != 0)
        return -ENODATA;
    return piece_index_read(index, *container, size, read, context);
}

bool piece_index_is_regular(const struct piece_index *index)
{
    for (size_t i = 0; i < piece_count(index); i++)
        if ((piece_size(index, i) & ~PIECE_STORED) > PIECE_MAX_COMPRESSED)
            return false;
    return !index->lengths.length;
}
