#include "format/tar_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "format/tar_pax.h"

/* Small, because global records are applied anew to every member. */
#define MAX_GLOBAL_BYTES (64 * KIB)

enum {
    IN_HEADER,
    IN_EXTENSION,
    IN_MAP,
    IN_TRAILER,
    AFTER_BAD_TRAILER /* harmless only if the stream ends here */
};

/* Octal, or GNU's base 256 after a set top bit. */
static bool parse_number(const char *field, size_t size, int64_t *value)
{
    const uint8_t *at = (const uint8_t *)field, *end = at + size;
    if (*at & 0x80) {
        *value = (*at & 0x3f) - (*at & 0x40);
        while (++at < end) {
            if (*value > INT64_MAX / 256 || *value < INT64_MIN / 256)
                return false;
            *value = *value * 256 + *at;
        }
        return true;
    }
    while (at < end && *at == ' ')
        at++;
    for (*value = 0; at < end && *at >= '0' && *at <= '7'; at++)
        *value = *value * 8 + (*at - '0');
    return at == end || !*at || *at == ' ';
}

#define NUMBER(field, value) parse_number(field, sizeof(field), value)
#define ADD_TEXT(buf, field) buf_add(buf, field, strnlen(field, sizeof(field)))

/* Sun's and other old tars summed the bytes as signed. */
static int64_t signed_checksum(const struct tar_block *header)
{
    int64_t sum = tar_checksum(header);
    for (size_t i = 0; i < sizeof *header; i++)
        sum -= ((const uint8_t *)header)[i] & 0x80 ? 256 : 0;
    return sum;
}

bool tar_is_header(const void *block)
{
    const struct tar_block *header = block;
    int64_t stated;
    return NUMBER(header->checksum, &stated) && stated > 0 &&
           (stated == tar_checksum(header) || stated == signed_checksum(header));
}

static int damaged(const struct tar_reader *reader, const char *what, struct error *error)
{
    return error_set(error, -EBADMSG,
                     "damaged: bad %.80s before byte %" PRIu64 " of the tar stream", what,
                     reader->position);
}

static mode_t type_of(char kind)
{
    static const mode_t types[] = {S_IFREG, S_IFREG, S_IFLNK, S_IFCHR,
                                   S_IFBLK, S_IFDIR, S_IFIFO, S_IFREG};
    return !kind ? S_IFREG : kind >= '0' && kind <= '7' ? types[kind - '0'] : 0;
}

static bool read_fields(const struct tar_block *header, struct member *member)
{
    int64_t mode, uid, gid, mtime, major = 0, minor = 0;
    bool device = header->kind == '3' || header->kind == '4';
    if (!NUMBER(header->mode, &mode) || !NUMBER(header->uid, &uid) || !NUMBER(header->gid, &gid) ||
        !NUMBER(header->mtime, &mtime) ||
        (device && !(NUMBER(header->major, &major) && NUMBER(header->minor, &minor))) ||
        (uint64_t)(uid | gid | major | minor) > UINT32_MAX)
        return false;
    member->mode = type_of(header->kind) | (mode_t)(mode & ALLPERMS);
    member->hard_link = header->kind == '1';
    member->has_mode = member->has_owner = true;
    member->uid = (uid_t)uid;
    member->gid = (gid_t)gid;
    if (!memcmp(header->magic, "ustar", strlen("ustar"))) {
        memcpy(member->user, header->user, sizeof header->user);
        memcpy(member->group, header->group, sizeof header->group);
    }
    member->mtime = (struct timespec){.tv_sec = mtime};
    member->rdev = makedev((unsigned)major, (unsigned)minor);
    return true;
}

static void read_names(struct tar_reader *reader, const struct tar_block *header)
{
    struct member *member = &reader->member;
    if (reader->long_name.length) {
        buf_add_string(&member->name, reader->long_name.data);
    } else {
        /* GNU's own format, whose magic differs, keeps times in the prefix field. */
        if (!memcmp(header->magic, "ustar", sizeof header->magic) && *header->prefix) {
            ADD_TEXT(&member->name, header->prefix);
            buf_add_char(&member->name, '/');
        }
        ADD_TEXT(&member->name, header->name);
    }
    if (reader->long_link.length)
        buf_add_string(&member->link, reader->long_link.data);
    else
        ADD_TEXT(&member->link, header->link);
    buf_truncate(&reader->long_name, 0);
    buf_truncate(&reader->long_link, 0);
}

static int deliver(struct tar_reader *reader, struct error *error)
{
    if (member_failed(&reader->member))
        return error_no_memory(error);
    reader->state = IN_HEADER;
    reader->body = reader->position;
    reader->position += round_up(reader->body_length, TAR_BLOCK_BYTES);
    return reader->position > INT64_MAX ? damaged(reader, "size", error) : TAR_MEMBER;
}

static int read_member(struct tar_reader *reader, const struct tar_block *header, uint64_t size,
                       struct error *error)
{
    struct member *member = &reader->member;
    struct pax_layout layout = {.stored = size};
    const char *key = "number";
    member_reset(member);
    read_names(reader, header);
    int status = !type_of(header->kind) ? -ENOTSUP : read_fields(header, member) ? 0 : -EBADMSG;
    if (!status)
        status = pax_apply(&reader->global, member, &layout, &key);
    if (!status)
        status = pax_apply(&reader->local, member, &layout, &key);
    if (!status && member->hard_link && layout.stored)
        status = -ENOTSUP;
    if (status == -ENOTSUP)
        return error_set(error, status, "%.200s: this kind of tar entry is not supported",
                         buf_string(&member->name));
    if (status)
        return status == -ENOMEM ? error_no_memory(error) : damaged(reader, key, error);
    buf_truncate(&reader->local, 0);

    if (member_has_body(member) && member->name.length &&
        member->name.data[member->name.length - 1] == '/')
        /* The oldest tars mark a directory by a trailing slash alone. */
        member->mode = S_IFDIR | (member->mode & ALLPERMS);
    reader->body_length = member_has_body(member) ? layout.stored : 0;
    if (member_has_body(member) && layout.sparse) {
        memset(&reader->map, 0, sizeof reader->map);
        reader->state = IN_MAP;
        return reader->body_length < TAR_BLOCK_BYTES ? damaged(reader, "sparse map", error) : 0;
    }
    struct member_run run = {0, member->size = reader->body_length};
    if (run.length)
        BUF_PUSH(&member->runs, run);
    return deliver(reader, error);
}

bool tar_is_zeros(const void *data, size_t length)
{
    const char *bytes = data;
    return !length || (!*bytes && !memcmp(bytes, bytes + 1, length - 1));
}

/* Whether extended headers have been read, and their member has not. */
static bool awaits_member(const struct tar_reader *reader)
{
    return reader->local.length || reader->long_name.length || reader->long_link.length;
}

static int read_header(struct tar_reader *reader, const char *block, struct error *error)
{
    const struct tar_block *header = (const struct tar_block *)block;
    int64_t size;
    if (tar_is_zeros(block, TAR_BLOCK_BYTES) && !awaits_member(reader)) {
        reader->state = IN_TRAILER;
        return TAR_MORE;
    }
    if (!tar_is_header(block) || !NUMBER(header->size, &size) || size < 0)
        return damaged(reader, "header", error);
    if (!header->kind || !strchr("xgLK", header->kind))
        return read_member(reader, header, (uint64_t)size, error);
    if (header->kind == 'x') /* of several pax headers for one member, GNU tar uses the last */
        buf_truncate(&reader->local, 0);
    uint64_t room =
        header->kind == 'g' ? MAX_GLOBAL_BYTES - reader->global.length : TAR_MAX_HEADER_BYTES;
    if ((uint64_t)size > (reader->unlimited && header->kind == 'x' ? INT64_MAX : room))
        return damaged(
            reader, "size of an extended header (the limit is 64 MiB, and 64 KiB for global ones)",
            error);
    reader->kind = header->kind;
    reader->wanted = (uint64_t)size;
    reader->state = size ? IN_EXTENSION : IN_HEADER;
    return TAR_MORE;
}

static int read_extension(struct tar_reader *reader, struct error *error)
{
    struct buf *part = &reader->part;
    struct buf *to = reader->kind == 'x'   ? &reader->local
                     : reader->kind == 'g' ? &reader->global
                     : reader->kind == 'L' ? &reader->long_name
                                           : &reader->long_link;
    reader->state = IN_HEADER;
    reader->position = round_up(reader->position, TAR_BLOCK_BYTES);
    if (reader->kind == 'L' || reader->kind == 'K')
        buf_truncate(to, 0);
    else if (!pax_split(part->data, part->length))
        return damaged(reader, "pax record", error);
    if (!buf_add(to, part->data, part->length))
        return error_no_memory(error);
    return reader->kind == 'g' ? TAR_GLOBAL : TAR_MORE;
}

/*
 * A sparse map is lines of decimal numbers: the count of runs, then each one's offset and length.
 */
static bool take_map_number(struct tar_reader *reader, uint64_t number)
{
    if (!reader->map.counted) {
        reader->map.counted = true;
        reader->map.numbers_left = 2 * number;
        return number <= (reader->unlimited ? INT64_MAX : TAR_MAX_RUNS);
    }
    if (reader->map.numbers_left-- % 2 == 0) {
        reader->map.offset = number;
        return number >= reader->map.end && number <= reader->member.size;
    }
    struct member_run run = {reader->map.offset, number};
    reader->map.end = run.offset + run.length;
    reader->map.total += run.length;
    if (run.length)
        BUF_PUSH(&reader->member.runs, run);
    return run.length <= reader->member.size - run.offset;
}

static bool map_is_whole(const struct tar_reader *reader)
{
    return reader->map.counted && !reader->map.numbers_left;
}

static int read_map(struct tar_reader *reader, const char *block, struct error *error)
{
    bool good = true;
    for (size_t i = 0; good && i < TAR_BLOCK_BYTES && !map_is_whole(reader); i++) {
        bool digit = block[i] >= '0' && block[i] <= '9';
        good = digit ? reader->map.number <= INT64_MAX / 10
                     : block[i] == '\n' && reader->map.has_digit &&
                           take_map_number(reader, reader->map.number);
        reader->map.number = digit ? reader->map.number * 10 + (uint64_t)(block[i] - '0') : 0;
        reader->map.has_digit = digit;
    }
    reader->body_length -= TAR_BLOCK_BYTES;
    if (!good || (map_is_whole(reader) ? reader->map.total != reader->body_length
                                       : reader->body_length < TAR_BLOCK_BYTES))
        return damaged(reader,
                       reader->map.numbers_left > 2 * TAR_MAX_RUNS && !reader->unlimited
                           ? "sparse map (the limit is 4,194,304 runs)"
                           : "sparse map",
                       error);
    return map_is_whole(reader) ? deliver(reader, error) : TAR_MORE;
}

/*
 * Reads the block after a block of zeros. GNU tar stops at a lone block of zeros, which would
 * silently lose all that follows a wiped header.
 */
static int read_trailer(struct tar_reader *reader, const char *block, struct error *error)
{
    if (reader->state == AFTER_BAD_TRAILER || tar_is_header(block))
        return damaged(reader, "header, all zeros,", error);
    reader->state = AFTER_BAD_TRAILER;
    return tar_is_zeros(block, TAR_BLOCK_BYTES) ? TAR_END : TAR_MORE;
}

static int read_part(struct tar_reader *reader, struct error *error)
{
    const char *block = reader->part.data;
    switch (reader->state) {
    case IN_HEADER:
        return read_header(reader, block, error);
    case IN_EXTENSION:
        return read_extension(reader, error);
    case IN_MAP:
        return read_map(reader, block, error);
    default:
        return read_trailer(reader, block, error);
    }
}

int tar_feed(struct tar_reader *reader, const void *data, size_t length, struct error *error)
{
    uint64_t start = reader->position, end = start + length;
    int event = TAR_MORE;
    while (event == TAR_MORE && reader->position < end) {
        uint64_t wanted = reader->state == IN_EXTENSION ? reader->wanted : TAR_BLOCK_BYTES;
        uint64_t count = min_u64(wanted - reader->part.length, end - reader->position);
        if (!buf_add(&reader->part, (const char *)data + (reader->position - start), count))
            return error_no_memory(error);
        reader->position += count;
        if (reader->part.length == wanted) {
            event = read_part(reader, error);
            buf_truncate(&reader->part, 0);
        }
    }
    return event;
}

bool tar_may_end(const struct tar_reader *reader, uint64_t size)
{
    bool between_members = reader->state == IN_HEADER && !awaits_member(reader) &&
                           tar_is_zeros(reader->part.data, reader->part.length);
    return reader->position == size &&
           (between_members || reader->state == IN_TRAILER || reader->state == AFTER_BAD_TRAILER);
}

const char *tar_global(const struct tar_reader *reader, const char *key)
{
    return pax_find(&reader->global, key);
}

void tar_reader_free(struct tar_reader *reader)
{
    member_free(&reader->member);
    buf_free(&reader->part);
    buf_free(&reader->local);
    buf_free(&reader->global);
    buf_free(&reader->long_name);
    buf_free(&reader->long_link);
}
