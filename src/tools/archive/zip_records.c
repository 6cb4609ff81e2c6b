#include "tools/archive/zip_records.h"

#include <string.h>
#include <time.h>
#include <zlib.h>

#include "base/le.h"
#include "format/zip_directory.h"
#include "text/utf8.h"

#define MADE_BY (3 << 8 | 45) /* Unix, and version 4.5 */
#define NEEDS_DEFLATE 20
#define NEEDS_ZIP64 45
#define HAS_DESCRIPTOR 0x8U
#define NAME_IS_UTF8 0x800U
#define DOS_DIRECTORY 0x10U
#define UNIX_EXTRA_BYTES 24U

/*
 * Files from this size on are "wide": they get ZIP64 sizes. The local header must choose before the
 * compressed size is known, and Deflate adds far less than this margin.
 */
#define WIDE_FROM (UINT32_MAX - 16 * MIB)

static bool is_deflated(struct zip_member member)
{
    return member.entry->file.size;
}

static bool is_wide(struct zip_member member)
{
    return member.entry->file.size >= WIDE_FROM;
}

/* Converts to a DOS timestamp in local time, clamped to the years 1980 to 2107. */
static uint32_t dos_time(int64_t seconds)
{
    time_t time = (time_t)clamp_u64(seconds < 0 ? 0 : (uint64_t)seconds, 0, (uint64_t)1 << 33);
    struct tm tm;
    if (!localtime_r(&time, &tm) || tm.tm_year < 80)
        tm = (struct tm){.tm_year = 80, .tm_mday = 1};
    if (tm.tm_year > 207)
        tm = (struct tm){.tm_year = 207, .tm_mon = 11, .tm_mday = 31};
    return (uint32_t)(tm.tm_year - 80) << 25 |
           (uint32_t)((tm.tm_mon + 1) << 21 | tm.tm_mday << 16 | tm.tm_hour << 11 | tm.tm_min << 5 |
                      tm.tm_sec / 2);
}

static bool needs_utf8_flag(const struct buf *name)
{
    size_t ascii = 0;
    while (ascii < name->length && (uint8_t)name->data[ascii] < 0x80)
        ascii++;
    return ascii < name->length && utf8_valid_prefix(name->data, name->length) == name->length;
}

/*
 * Adds the fields that local and central headers share, from the version needed to the name length.
 */
static void add_shared(struct buf *out, struct zip_member member, bool wide_sizes)
{
    const struct zip_facts *facts = member.facts;
    bool deflated = is_deflated(member);
    uint64_t size =
        deflated && facts->compressed_bytes ? member.entry->file.size : facts->compressed_bytes;
    le_add(out, is_wide(member) || facts->offset >= UINT32_MAX ? NEEDS_ZIP64 : NEEDS_DEFLATE, 2);
    le_add(out, (deflated ? HAS_DESCRIPTOR : 0) | (needs_utf8_flag(member.name) ? NAME_IS_UTF8 : 0),
           2);
    le_add(out, deflated ? ZIP_DEFLATED : ZIP_STORED, 2);
    le_add(out, dos_time(member.node->mtime), 4);
    le_add(out, facts->crc, 4);
    le_add(out, wide_sizes ? UINT32_MAX : facts->compressed_bytes, 4);
    le_add(out, wide_sizes ? UINT32_MAX : size, 4);
    le_add(out, member.name->length, 2);
}

static void add_field(struct buf *out, unsigned id, unsigned bytes)
{
    le_add(out, id, 2);
    le_add(out, bytes, 2);
}

static void add_unix_extra(struct buf *out, const struct view_node *node)
{
    add_field(out, 0x5455, 5);
    le_add(out, 1, 1); /* has the time of modification */
    le_add(out, node->mtime < 0 ? 0 : min_u64((uint64_t)node->mtime, UINT32_MAX), 4);
    add_field(out, 0x7875, 11);
    le_add(out, 1, 1); /* the version */
    le_add(out, 4, 1);
    le_add(out, node->uid, 4);
    le_add(out, 4, 1);
    le_add(out, node->gid, 4);
}

void zip_add_local(struct buf *out, struct zip_member member)
{
    const char *target = S_ISLNK(member.node->mode) ? view_target(member.entry) : "";
    member.facts->compressed_bytes = strlen(target);
    member.facts->crc = (uint32_t)crc32_z(0, (const Bytef *)target, strlen(target));
    buf_add_string(out, "PK\3\4");
    add_shared(out, member, is_wide(member));
    le_add(out, UNIX_EXTRA_BYTES + (is_wide(member) ? 20 : 0), 2);
    buf_add(out, member.name->data, member.name->length);
    if (is_wide(member)) {
        add_field(out, 1, 16);
        le_add(out, 0, 8);
        le_add(out, 0, 8);
    }
    add_unix_extra(out, member.node);
    buf_add_string(out, target);
}

void zip_add_descriptor(struct buf *out, struct zip_member member)
{
    buf_add_string(out, "PK\7\10");
    le_add(out, member.facts->crc, 4);
    le_add(out, member.facts->compressed_bytes, is_wide(member) ? 8 : 4);
    le_add(out, member.entry->file.size, is_wide(member) ? 8 : 4);
}

void zip_add_central(struct buf *out, struct zip_member member)
{
    const struct zip_facts *facts = member.facts;
    bool wide = is_wide(member) || facts->offset >= UINT32_MAX;
    buf_add_string(out, "PK\1\2");
    le_add(out, MADE_BY, 2);
    add_shared(out, member, wide);
    le_add(out, UNIX_EXTRA_BYTES + (wide ? 28 : 0), 2);
    le_add(out, 0, 6); /* no comment, disk 0, not known to be text */
    le_add(out, member.node->mode << 16 | (S_ISDIR(member.node->mode) ? DOS_DIRECTORY : 0), 4);
    le_add(out, wide ? UINT32_MAX : facts->offset, 4);
    buf_add(out, member.name->data, member.name->length);
    if (wide) {
        add_field(out, 1, 24);
        le_add(out, is_deflated(member) ? member.entry->file.size : facts->compressed_bytes, 8);
        le_add(out, facts->compressed_bytes, 8);
        le_add(out, facts->offset, 8);
    }
    add_unix_extra(out, member.node);
}

static void add_wide_end(struct buf *out, uint64_t count, uint64_t start, uint64_t end)
{
    buf_add_string(out, "PK\6\6");
    le_add(out, 44, 8); /* the bytes of the rest */
    le_add(out, MADE_BY, 2);
    le_add(out, NEEDS_ZIP64, 2);
    le_add(out, 0, 8); /* disks */
    le_add(out, count, 8);
    le_add(out, count, 8);
    le_add(out, end - start, 8);
    le_add(out, start, 8);
    buf_add_string(out, "PK\6\7");
    le_add(out, 0, 4);
    le_add(out, end, 8);
    le_add(out, 1, 4); /* disks in all */
}

void zip_add_end(struct buf *out, uint64_t count, uint64_t start, uint64_t end)
{
    if (count >= UINT16_MAX || end >= UINT32_MAX)
        add_wide_end(out, count, start, end);
    buf_add_string(out, "PK\5\6");
    le_add(out, 0, 4); /* disks */
    le_add(out, min_u64(count, UINT16_MAX), 2);
    le_add(out, min_u64(count, UINT16_MAX), 2);
    le_add(out, min_u64(end - start, UINT32_MAX), 4);
    le_add(out, min_u64(start, UINT32_MAX), 4);
    le_add(out, 0, 2); /* no comment */
}
