#include "unpack/zip_directory.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "util/le.h"

#define END_BYTES 22
#define LOCATOR_BYTES 20
#define END64_BYTES 56
#define ENTRY_BYTES 46
#define READ_AHEAD_BYTES (256 * KIB)

#define EXTRA_ZIP64 0x0001
#define EXTRA_TIMES 0x5455
#define SYSTEM_UNIX 3
#define SYSTEM_MACOS 19

/* `*bytes` is valid until the next call. What is read ahead stops at `end`. */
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

/* Leaves `end` at the start of the last record. Only a comment may follow that. */
static int find_end(struct zip_directory *directory, size_t longest_comment, const uint8_t **record)
{
    size_t length = min_u64(directory->file_bytes, END_BYTES + longest_comment);
    const uint8_t *tail;
    int status = length < END_BYTES
                     ? -ENODATA
                     : fetch(directory, directory->file_bytes - length, length, &tail);
    for (size_t back = END_BYTES; !status && back <= length; back++) {
        *record = tail + length - back;
        if (!memcmp(*record, "PK\5\6", 4) && le_get(*record + 20, 2) == back - END_BYTES) {
            directory->end = directory->file_bytes - back;
            return 0;
        }
    }
    return status ? status : -ENODATA;
}

static int read_end64(struct zip_directory *directory, uint64_t *bytes)
{
    const uint8_t *record;
    int status = fetch(directory, directory->end - LOCATOR_BYTES, LOCATOR_BYTES, &record);
    if (status || memcmp(record, "PK\6\7", 4) != 0)
        return status == -ENODATA ? 0 : status;
    uint64_t offset = le_get(record + 8, 8);
    status = fetch(directory, offset, END64_BYTES, &record);
    if (status || memcmp(record, "PK\6\6", 4) != 0)
        return status ? status : -ENODATA;
    directory->left = le_get(record + 32, 8);
    *bytes = le_get(record + 40, 8);
    directory->start = le_get(record + 48, 8);
    directory->end = offset;
    return 0;
}

int zip_directory_open(struct zip_directory *directory)
{
    const uint8_t *record;
    directory->end = directory->file_bytes;
    int status = find_end(directory, 0, &record);
    if (status == -ENODATA)
        status = find_end(directory, UINT16_MAX, &record);
    if (status)
        return status;
    uint64_t bytes = le_get(record + 12, 4);
    directory->left = le_get(record + 10, 2);
    directory->start = le_get(record + 16, 4);
    status = read_end64(directory, &bytes);
    directory->next = directory->start;
    bool fits = directory->start <= directory->end && bytes == directory->end - directory->start;
    return status ? status : fits && !bytes == !directory->left ? 0 : -ENODATA;
}

static time_t from_dos_time(uint64_t stamp)
{
    int time = (int)(stamp & 0xffff), date = (int)(stamp >> 16);
    struct tm local = {.tm_year = (date >> 9) + 80,
                       .tm_mon = (date >> 5 & 15) - 1,
                       .tm_mday = date & 31,
                       .tm_hour = time >> 11,
                       .tm_min = time >> 5 & 63,
                       .tm_sec = (time & 31) * 2,
                       .tm_isdst = -1};
    return mktime(&local);
}

static bool read_extras(const uint8_t *at, const uint8_t *end, struct zip_entry *entry,
                        struct member *member)
{
    for (size_t size; end - at >= 4; at += size) {
        uint64_t id = le_get(at, 2),
                 *wide[] = {&member->size, &entry->packed_bytes, &entry->offset};
        size = le_get(at + 2, 2);
        at += 4;
        if (size > (size_t)(end - at))
            return false;
        if (id == EXTRA_TIMES && size >= 5 && *at & 1)
            member->mtime = (struct timespec){.tv_sec = (time_t)le_get(at + 1, 4)};
        for (size_t i = 0, used = 0; id == EXTRA_ZIP64 && i < ARRAY_LEN(wide); i++) {
            if (*wide[i] != UINT32_MAX)
                continue;
            if (used + 8 > size)
                return false;
            *wide[i] = le_get(at + used, 8);
            used += 8;
        }
    }
    return true;
}

int zip_directory_next(struct zip_directory *directory, struct zip_entry *entry,
                       struct member *member)
{
    const uint8_t *record;
    int status = fetch(directory, directory->next, ENTRY_BYTES, &record);
    if (status || memcmp(record, "PK\1\2", 4) != 0)
        return status ? status : -ENODATA;
    size_t name_bytes = le_get(record + 28, 2), extra_bytes = le_get(record + 30, 2);
    size_t bytes = ENTRY_BYTES + name_bytes + extra_bytes + le_get(record + 32, 2);
    if ((status = fetch(directory, directory->next, bytes, &record)))
        return status;
    directory->next += bytes;
    *entry = (struct zip_entry){
        .from_unix = record[5] == SYSTEM_UNIX || record[5] == SYSTEM_MACOS,
        .encrypted = record[8] & 1,
        .method = (unsigned)le_get(record + 10, 2),
        .crc = (uint32_t)le_get(record + 16, 4),
        .packed_bytes = le_get(record + 20, 4),
        .offset = le_get(record + 42, 4),
    };
    const uint8_t *name = record + ENTRY_BYTES, *extras = name + name_bytes;
    member_reset(member);
    member->size = le_get(record + 24, 4);
    member->mode = (mode_t)le_get(record + 40, 2);
    member->has_mode = entry->from_unix;
    if (!buf_add(&member->name, name, name_bytes))
        return -ENOMEM;
    if (memchr(name, 0, name_bytes) || !read_extras(extras, extras + extra_bytes, entry, member) ||
        (!--directory->left && directory->next != directory->end))
        return -ENODATA;
    if (member->mtime.tv_nsec == UTIME_OMIT)
        member->mtime = (struct timespec){.tv_sec = from_dos_time(le_get(record + 12, 4))};
    return 0;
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
