#include "tools/archive/tar_header.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <tar.h>

#include "base/le.h"
#include "text/utf8.h"

#define NAME_BYTES 100U
#define MAP_STEP_EXTENTS 4096
#define LARGEST_ID 07777777U
#define LARGEST_SIZE 077777777777U

/* Blocks */

/* Writes the value in octal or, if the field is too short for that, in GNU's base 256. */
static void put_number(char *field, unsigned width, uint64_t value)
{
    if (value >> 3 * (width - 1)) {
        for (; width > 1; value >>= 8)
            field[--width] = (char)value;
        *field = (char)0x80;
        return;
    }
    for (width--; width; value >>= 3)
        field[--width] = (char)('0' + (value & 7));
}

static void add_block(struct buf *out, struct tar_block *block, const struct view_node *node,
                      uint64_t size)
{
    put_number(block->mode, sizeof block->mode, node->mode & ALLPERMS);
    put_number(block->uid, sizeof block->uid, node->uid);
    put_number(block->gid, sizeof block->gid, node->gid);
    put_number(block->size, sizeof block->size, size);
    put_number(block->mtime, sizeof block->mtime,
               node->mtime < 0 ? 0 : min_u64((uint64_t)node->mtime, LARGEST_SIZE));
    memcpy(block->magic, TMAGIC, sizeof block->magic);
    memcpy(block->version, TVERSION, sizeof block->version);
    put_number(block->checksum, sizeof block->checksum - 1, tar_checksum(block));
    block->checksum[sizeof block->checksum - 1] = ' ';
    BUF_PUSH(out, *block);
}

void tar_add_padding(struct buf *out, uint64_t length)
{
    static const char zeros[TAR_BLOCK_BYTES];
    buf_add(out, zeros, -length % TAR_BLOCK_BYTES);
}

static int add_extension(struct tar_header *header, char type, struct buf *out)
{
    if (header->records.length) {
        struct tar_block block = {TAR_OUR_EXTENSION, .kind = type};
        add_block(out, &block, &(struct view_node){.mode = 0644}, header->records.length);
        buf_add(out, header->records.data, header->records.length);
        tar_add_padding(out, header->records.length);
    }
    buf_truncate(&header->records, 0);
    return header->records.failed || header->text.failed || out->failed ? -ENOMEM : 0;
}

/* Records */

static void add_record(struct tar_header *header, const char *key, const char *value, size_t size)
{
    /* The length counts its own digits. */
    size_t length = strlen(key) + size + 4;
    for (size_t power = 10; length >= power; power *= 10)
        length++;
    buf_add_number(&header->records, length);
    buf_add_char(&header->records, ' ');
    buf_add_string(&header->records, key);
    buf_add_char(&header->records, '=');
    buf_add(&header->records, value, size);
    buf_add_char(&header->records, '\n');
}

/* Adds a record whose value is `header->text`, and empties that buffer. */
static void add_text_record(struct tar_header *header, const char *key)
{
    add_record(header, key, buf_string(&header->text), header->text.length);
    buf_truncate(&header->text, 0);
}

static void add_number_record(struct tar_header *header, const char *key, uint64_t value)
{
    buf_add_number(&header->text, value);
    add_text_record(header, key);
}

/* A time before 1970 is written as a negative decimal, so its fraction counts backward too. */
static void add_time_record(struct tar_header *header, const char *key, int64_t seconds,
                            uint32_t nanoseconds)
{
    bool borrows = seconds < 0 && nanoseconds;
    if (seconds < 0)
        buf_add_char(&header->text, '-');
    buf_add_number(&header->text, seconds < 0 ? -(uint64_t)seconds - borrows : (uint64_t)seconds);
    size_t point = header->text.length;
    /* The leading 1 preserves leading zeros, and is then overwritten by the point. */
    if (nanoseconds)
        buf_add_number(&header->text,
                       borrows ? 2000000000 - nanoseconds : 1000000000 + nanoseconds);
    if (header->text.length > point)
        header->text.data[point] = '.';
    add_text_record(header, key);
}

static void add_acl_record(struct tar_header *header, const char *key, const struct view_xattr *acl)
{
    const size_t step = sizeof(struct posix_acl_xattr_entry);
    struct buf *text = &header->text;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + step <= acl->size; at += step) {
        uint64_t tag = le_get(acl->value + at, 2), rights = le_get(acl->value + at + 2, 2);
        buf_add_string(text, text->length ? "," : "");
        buf_add_string(text, tag & (ACL_USER_OBJ | ACL_USER)     ? "user:"
                             : tag & (ACL_GROUP_OBJ | ACL_GROUP) ? "group:"
                             : tag == ACL_MASK                   ? "mask:"
                                                                 : "other:");
        if (tag & (ACL_USER | ACL_GROUP))
            buf_add_number(text, le_get(acl->value + at + 4, 4));
        buf_printf(text, ":%c%c%c", rights & ACL_READ ? 'r' : '-', rights & ACL_WRITE ? 'w' : '-',
                   rights & ACL_EXECUTE ? 'x' : '-');
    }
    add_text_record(header, key);
}

static void add_xattr_record(struct tar_header *header, const struct view_xattr *xattr)
{
    struct buf *key = &header->text;
    buf_add_string(key, "SCHILY.xattr.");
    for (const char *at = xattr->name; *at; at++) {
        if (*at == '%' || *at == '=')
            buf_printf(key, "%%%02X", *at);
        else
            buf_add_char(key, *at);
    }
    add_record(header, buf_string(key), xattr->value, xattr->size);
    buf_truncate(key, 0);
}

static void add_attributes(struct tar_header *header, const struct view_node *node)
{
    if (node->uid > LARGEST_ID)
        add_number_record(header, "uid", node->uid);
    if (node->gid > LARGEST_ID)
        add_number_record(header, "gid", node->gid);
    add_time_record(header, "mtime", node->mtime, node->mtime_ns);
    add_time_record(header, "atime", node->atime, node->atime_ns);
}

static void add_xattrs(struct tar_header *header, const struct view *view, size_t entry)
{
    for (struct view_xattr xattr = {0}; view_next_xattr(view, entry, &xattr);) {
        if (!strcmp(xattr.name, "system.posix_acl_access"))
            add_acl_record(header, "SCHILY.acl.access", &xattr);
        else if (!strcmp(xattr.name, "system.posix_acl_default"))
            add_acl_record(header, "SCHILY.acl.default", &xattr);
        else
            add_xattr_record(header, &xattr);
    }
}

/* Members */

struct tar_extent tar_extent_from(const struct store_file *file, uint64_t offset)
{
    int64_t start = store_seek(file, offset, true);
    if (start < 0)
        return (struct tar_extent){file->size, 0};
    return (struct tar_extent){(uint64_t)start,
                               (uint64_t)(store_seek(file, (uint64_t)start, false) - start)};
}

static uint64_t line_bytes(uint64_t number)
{
    uint64_t bytes = 2;
    for (; number >= 10; number /= 10)
        bytes++;
    return bytes;
}

static void add_map_line(struct tar_header *header, uint64_t number, struct buf *out)
{
    buf_add_number(out, number);
    buf_add_char(out, '\n');
    header->map_bytes += line_bytes(number);
}

/*
 * Returns the size of the member's body: its data and, for a sparse file, a map of `*count`
 * extents. GNU tar takes the file's size from the last extent, so a file that ends in a hole has an
 * empty one there.
 */
static uint64_t measure_body(struct tar_header *header, const struct store_file *file,
                             uint64_t *count)
{
    uint64_t data = 0, map = 0;
    for (uint64_t at = 0; at < file->size; ++*count) {
        struct tar_extent extent = tar_extent_from(file, at);
        data += extent.length;
        map += line_bytes(extent.offset) + line_bytes(extent.length);
        at = extent.offset + extent.length;
    }
    header->in_map = data < file->size;
    return data + (header->in_map ? round_up(line_bytes(*count) + map, TAR_BLOCK_BYTES) : 0);
}

int tar_header_add_map(struct tar_header *header, const struct store_file *file, struct buf *out)
{
    for (unsigned i = 0; i < MAP_STEP_EXTENTS && header->mapped < file->size; i++) {
        struct tar_extent extent = tar_extent_from(file, header->mapped);
        add_map_line(header, extent.offset, out);
        add_map_line(header, extent.length, out);
        header->mapped = extent.offset + extent.length;
    }
    header->in_map = header->mapped < file->size;
    if (!header->in_map)
        tar_add_padding(out, header->map_bytes);
    return out->failed ? -ENOMEM : 0;
}

static bool is_binary(const struct buf *name)
{
    return utf8_valid_prefix(buf_string(name), name->length) < name->length;
}

/*
 * A short name goes into the block as raw bytes, which no reader's locale changes. A long one needs
 * a pax record.
 */
static void put_names(struct tar_header *header, struct tar_block *block)
{
    const struct buf *name = &header->name, *link = &header->link;
    bool sparse = header->in_map, long_name = sparse || name->length > NAME_BYTES;
    if ((long_name && is_binary(name)) || (link->length > NAME_BYTES && is_binary(link)))
        add_record(header, "hdrcharset", "BINARY", strlen("BINARY"));
    if (long_name)
        add_record(header, sparse ? "GNU.sparse.name" : "path", name->data, name->length);
    if (link->length > NAME_BYTES)
        add_record(header, "linkpath", link->data, link->length);
    memcpy(block->link, buf_string(link), min_u64(link->length, NAME_BYTES));
    if (sparse) /* the name that a reader without support for sparse maps will see */
        snprintf(block->name, NAME_BYTES, "GNUSparseFile.0/%.83s", basename(buf_string(name)));
    else
        memcpy(block->name, buf_string(name), min_u64(name->length, NAME_BYTES));
}

static char type_of(mode_t mode)
{
    return (char)(S_ISREG(mode)   ? REGTYPE
                  : S_ISDIR(mode) ? DIRTYPE
                  : S_ISLNK(mode) ? SYMTYPE
                  : S_ISCHR(mode) ? CHRTYPE
                  : S_ISBLK(mode) ? BLKTYPE
                                  : FIFOTYPE);
}

int tar_header_add(struct tar_header *header, const struct members *members, size_t member,
                   struct buf *out)
{
    size_t index = members_entry(members, member), first = members_first_link(members, member);
    const struct view_entry *entry = &members->view->entries[index];
    const struct view_node *node = &members->view->nodes[index];
    struct tar_block block = {.kind = (char)(first != index ? LNKTYPE : type_of(node->mode))};
    header->has_data = block.kind == REGTYPE;
    header->in_map = false;
    header->mapped = header->map_bytes = 0;
    buf_truncate(&header->link, 0);
    members_name(members, index, &header->prefix_cache, &header->name);
    if (block.kind == LNKTYPE)
        members_name(members, first, NULL, &header->link);
    if (block.kind == SYMTYPE)
        buf_add_string(&header->link, view_target(entry));
    dev_t device = block.kind == CHRTYPE || block.kind == BLKTYPE ? view_device(entry) : 0;
    put_number(block.major, sizeof block.major, major(device));
    put_number(block.minor, sizeof block.minor, minor(device));

    uint64_t extents = 0,
             size = header->has_data ? measure_body(header, &entry->file, &extents) : 0;
    if (size > LARGEST_SIZE)
        add_number_record(header, "size", size);
    if (header->in_map) {
        add_number_record(header, "GNU.sparse.major", 1);
        add_number_record(header, "GNU.sparse.minor", 0);
        add_number_record(header, "GNU.sparse.realsize", entry->file.size);
    }
    put_names(header, &block);
    add_attributes(header, node);
    /*
     * Not repeated for a hard link: a file can have megabytes of xattrs, and any number of names.
     */
    if (block.kind != LNKTYPE)
        add_xattrs(header, members->view, index);
    int status = add_extension(header, 'x', out);
    add_block(out, &block, node, size);
    if (header->in_map)
        add_map_line(header, extents, out);
    return header->name.failed || header->link.failed || out->failed ? -ENOMEM : status;
}

int tar_header_add_global(struct tar_header *header, const char *const *records, struct buf *out)
{
    for (; records && *records; records += 2)
        add_record(header, records[0], records[1], strlen(records[1]));
    return add_extension(header, 'g', out);
}

void tar_header_free(struct tar_header *header)
{
    buf_free(&header->name);
    buf_free(&header->link);
    buf_free(&header->records);
    buf_free(&header->text);
    buf_free(&header->prefix_cache.prefix);
}
