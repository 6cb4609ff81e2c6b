#include "format/zip_directory.h"

#include <errno.h>
#include <string.h>

#include "base/le.h"
#include "format/zip_fields.h"

#define END_BYTES 22
#define LOCATOR_BYTES 20
#define END64_BYTES 56
#define ENTRY_BYTES 46
#define READ_AHEAD_BYTES (256 * KIB)
#define TAIL_BYTES (END_BYTES + UINT16_MAX) /* with the longest comment */

/* Reads through the buffer, never past `end`. `*bytes` is valid until the next call. */
static int fetch(struct zip_directory *directory, uint64_t offset, size_t length,
                 const uint8_t **bytes)
{
    struct buf *buffer = &directory->buffer;
    if (offset > directory->end || length > directory->end - offset)
        return -ENODATA;
    if (offset < directory->buffered_at ||
        offset + length > directory->buffered_at + buffer->length) {
        size_t wanted = clamp_u64(READ_AHEAD_BYTES, length, directory->end - offset);
        buf_truncate(buffer, 0);
        directory->buffered_at = offset;
        int status = buf_extend(buffer, wanted)
                         ? directory->read(directory->context, offset, buffer->data, wanted)
                         : -ENOMEM;
        if (status)
            return status;
    }
    *bytes = (const uint8_t *)buffer->data + (offset - directory->buffered_at);
    return 0;
}

/* What the end records say. Their offsets do not count any bytes that were put before the zip. */
struct ending {
    uint64_t position; /* of the first end record */
    uint64_t disk, count, bytes, offset;
};

/* Reads a record with that signature that must end by `limit`, without disturbing the buffer. */
static int read_record(struct zip_directory *directory, uint64_t offset, uint64_t limit,
                       const char *signature, uint8_t *record, size_t length)
{
    if (offset > limit || length > limit - offset)
        return -ENODATA;
    int status = directory->read(directory->context, offset, record, length);
    return status || !memcmp(record, signature, 4) ? status : -ENODATA;
}

/*
 * Reads the ZIP64 end record, if there is one. It normally lies just before its locator; the offset
 * in the locator is needed only if the record has been extended.
 */
static int read_end64(struct zip_directory *directory, struct ending *ending)
{
    uint8_t record[END64_BYTES];
    uint64_t locator = ending->position - LOCATOR_BYTES, offset = locator - END64_BYTES;
    int status = read_record(directory, locator, ending->position, "PK\6\7", record, LOCATOR_BYTES);
    if (status)
        return status == -ENODATA ? 0 : status;
    uint64_t stated = le_get(record + 8, 8);
    status = read_record(directory, offset, locator, "PK\6\6", record, END64_BYTES);
    if (status == -ENODATA)
        status = read_record(directory, offset = stated, locator, "PK\6\6", record, END64_BYTES);
    if (!status)
        *ending = (struct ending){offset, le_get(record + 16, 4), le_get(record + 32, 8),
                                  le_get(record + 40, 8), le_get(record + 48, 8)};
    return status;
}

/*
 * Finds the directory just before the end records or, failing that, at the offset that they give.
 */
static int locate(struct zip_directory *directory, const struct ending *ending)
{
    uint8_t signature[4];
    if (ending->bytes > ending->position || ending->offset > ending->position - ending->bytes ||
        !ending->bytes != !ending->count)
        return -ENODATA;
    directory->start = ending->position - ending->bytes;
    int status = 0;
    /* An empty zip is so short that it could appear by chance inside another file. */
    if (!ending->bytes)
        status = directory->start && directory->trailing ? -ENODATA : 0;
    else if ((status = read_record(directory, directory->start, ending->position, "PK\1\2",
                                   signature, sizeof signature)) == -ENODATA)
        status = read_record(directory, directory->start = ending->offset, ending->position,
                             "PK\1\2", signature, sizeof signature);
    directory->prefix = directory->start - ending->offset;
    return status;
}

static int try_end(struct zip_directory *directory, const uint8_t *record, uint64_t position)
{
    struct ending ending = {position, le_get(record + 4, 2), le_get(record + 10, 2),
                            le_get(record + 12, 4), le_get(record + 16, 4)};
    directory->trailing =
        sub_or_zero(directory->file_bytes - position, END_BYTES + le_get(record + 20, 2));
    int status = read_end64(directory, &ending);
    if (status || (status = locate(directory, &ending)))
        return status;
    directory->split = ending.disk != 0;
    directory->stated_count = ending.count;
    directory->end = directory->start + ending.bytes;
    zip_directory_rewind(directory);
    return 0;
}

/* Uses the last end record that leads to a directory, since a comment may hold any bytes. */
static int find_end(struct zip_directory *directory, size_t tail_bytes)
{
    size_t length = min_u64(directory->file_bytes, tail_bytes);
    const uint8_t *tail;
    int status = length < END_BYTES
                     ? -ENODATA
                     : fetch(directory, directory->file_bytes - length, length, &tail);
    if (status)
        return status;
    status = -ENODATA;
    for (size_t back = END_BYTES; status == -ENODATA && back <= length; back++)
        if (!memcmp(tail + length - back, "PK\5\6", 4))
            status = try_end(directory, tail + length - back, directory->file_bytes - back);
    return status;
}

int zip_directory_open(struct zip_directory *directory)
{
    directory->end = directory->file_bytes;
    int status = find_end(directory, END_BYTES);
    return status == -ENODATA ? find_end(directory, TAIL_BYTES) : status;
}

void zip_directory_rewind(struct zip_directory *directory)
{
    directory->left = directory->end - directory->start;
    directory->count = 0;
}

/* Programs that know no ZIP64 let the count wrap around. */
static bool count_agrees(const struct zip_directory *directory)
{
    return directory->left || (uint16_t)directory->count == (uint16_t)directory->stated_count;
}

int zip_directory_next(struct zip_directory *directory, struct zip_entry *entry,
                       struct member *member)
{
    const uint8_t *record;
    uint64_t position = directory->end - directory->left;
    int status = directory->split ? -ENODATA : fetch(directory, position, ENTRY_BYTES, &record);
    if (status || memcmp(record, "PK\1\2", 4) != 0)
        return status ? status : -ENODATA;
    size_t name_bytes = le_get(record + 28, 2), extra_bytes = le_get(record + 30, 2);
    size_t bytes = ENTRY_BYTES + name_bytes + extra_bytes + le_get(record + 32, 2);
    if ((status = fetch(directory, position, bytes, &record)))
        return status;
    directory->left -= bytes;
    directory->count++;
    *entry = (struct zip_entry){
        .system = record[5],
        .attributes = (uint32_t)le_get(record + 38, 4),
        .encrypted = record[8] & 1,
        .flags = (unsigned)le_get(record + 8, 2),
        .method = (unsigned)le_get(record + 10, 2),
        .crc = (uint32_t)le_get(record + 16, 4),
        .compressed_bytes = le_get(record + 20, 4),
        .offset = le_get(record + 42, 4),
    };
    const uint8_t *name = record + ENTRY_BYTES;
    member_reset(member);
    member->size = le_get(record + 24, 4);
    buf_add(&member->name, name, name_bytes);
    if ((status =
             zip_fields_read((struct zip_extra){name + name_bytes, extra_bytes}, entry, member)))
        return status;
    if (entry->offset > INT64_MAX || member->size > INT64_MAX || !count_agrees(directory))
        return -ENODATA;
    entry->offset += directory->prefix;
    return 0;
}

int zip_directory_peek(struct zip_directory *directory, struct member *member)
{
    uint64_t left = directory->left, count = directory->count;
    int status = zip_directory_next(directory, &(struct zip_entry){0}, member);
    directory->left = left;
    directory->count = count;
    return status;
}

void zip_directory_free(struct zip_directory *directory)
{
    buf_free(&directory->buffer);
}

uint64_t zip_local_bytes(const uint8_t header[ZIP_LOCAL_BYTES], const struct zip_entry *entry)
{
    bool good = !memcmp(header, "PK\3\4", 4) && le_get(header + 8, 2) == entry->method;
    return good ? ZIP_LOCAL_BYTES + le_get(header + 26, 2) + le_get(header + 28, 2) : 0;
}
