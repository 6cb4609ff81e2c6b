#include "format/seek_table.h"

#include <errno.h>

#include "base/le.h"

#define SKIPPABLE_MAGIC 0x184d2a5eU
#define SEEKABLE_MAGIC 0x8f92eab1U
#define HEADER_BYTES 8U
#define FOOTER_BYTES 9U
#define HAS_CHECKSUMS 0x80U
#define READ_ENTRIES 4096U

int seek_table_write(const struct piece_index *index, struct buf *out)
{
    size_t count = piece_count(index);
    le_add(out, SKIPPABLE_MAGIC, 4);
    le_add(out, 8 * count + FOOTER_BYTES, 4);
    for (size_t piece = 0; piece < count; piece++) {
        le_add(out, piece_size(index, piece), 4);
        le_add(out, piece_length(index, piece), 4);
    }
    le_add(out, count, 4);
    le_add(out, 0, 1);
    le_add(out, SEEKABLE_MAGIC, 4);
    return out->failed || index->sizes.failed ? -ENOMEM : 0;
}

int seek_table_add(struct piece_index *index, uint64_t size, uint64_t length)
{
    size_t count = piece_count(index);
    if (!size || size > PIECE_MAX_FRAME_BYTES || length > PIECE_MAX_FRAME_LENGTH ||
        count == PIECE_INDEX_MAX_PIECES)
        return -ENODATA;
    uint32_t word = PIECE_BYTES;
    if (index->lengths.length || length > PIECE_BYTES || (count && !length) ||
        index->plain_bytes != count * (uint64_t)PIECE_BYTES) {
        for (size_t piece = BUF_COUNT(&index->lengths, uint32_t); piece < count; piece++) {
            word = (uint32_t)min_u64(index->plain_bytes - piece * PIECE_BYTES, PIECE_BYTES);
            BUF_PUSH(&index->lengths, word);
        }
        word = (uint32_t)length;
        BUF_PUSH(&index->lengths, word);
    }
    piece_index_add(index, (uint32_t)size, (uint32_t)length);
    return index->sizes.failed || index->lengths.failed ? -ENOMEM : 0;
}

/* The table's own checksums are not used: a frame that has one is checked as it is decompressed. */
int seek_table_read(struct piece_index *index, uint64_t end, piece_read_fn *read, void *context)
{
    uint8_t bytes[READ_ENTRIES * 12];
    int status =
        end < FOOTER_BYTES ? -ENODATA : read(context, end - FOOTER_BYTES, bytes, FOOTER_BYTES);
    if (status)
        return status;
    uint64_t count = le_get(bytes, 4), entry_bytes = bytes[4] & HAS_CHECKSUMS ? 12 : 8;
    uint64_t table_bytes = count * entry_bytes + FOOTER_BYTES, total = 0;
    if (le_get(bytes + 5, 4) != SEEKABLE_MAGIC || bytes[4] & ~HAS_CHECKSUMS ||
        HEADER_BYTES + table_bytes > end)
        return -ENODATA;
    index->start = end - table_bytes - HEADER_BYTES;
    if ((status = read(context, index->start, bytes, HEADER_BYTES)))
        return status;
    if (le_get(bytes, 4) != SKIPPABLE_MAGIC || le_get(bytes + 4, 4) != table_bytes)
        return -ENODATA;
    for (uint64_t first = 0; !status && first < count; first += READ_ENTRIES) {
        size_t length = min_u64(count - first, READ_ENTRIES) * entry_bytes;
        status = read(context, index->start + HEADER_BYTES + first * entry_bytes, bytes, length);
        for (const uint8_t *entry = bytes; !status && entry < bytes + length;
             entry += entry_bytes) {
            status = seek_table_add(index, le_get(entry, 4), le_get(entry + 4, 4));
            total += le_get(entry, 4);
        }
    }
    return !status && total != index->start ? -ENODATA : status;
}
