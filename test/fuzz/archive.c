/*
 * The input's first byte says what the rest is:
 *   t  a tar stream; T the same, read as an image's is
 *   p  lines of KEY=VALUE, an empty line and a body, of which a tar stream is made
 *   a  the text of an ACL
 *   z  a zip
 *   l  an LZ4 file, which may end in an index
 *   g  a tar.gz, likewise
 *   s  a zstd file, which may end in a seek table
 *   i  the part of a zip before its directory, likewise
 *
 * The checksums of tar headers and of indexes are mended first, so that changes get past them.
 */
#include <errno.h>
#include <linux/posix_acl.h>
#include <lz4frame.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/le.h"
#include "format/tar_reader.h"
#include "format/zip_directory.h"
#include "format/zip_fields.h"
#include "fuzz.h"
#include "image/lz4_frame.h"

struct file {
    char *data;
    size_t size;
};

static int read_file(void *context, uint64_t offset, void *data, size_t length)
{
    const struct file *file = context;
    REQUIRE(offset <= file->size && length <= file->size - offset);
    memcpy(data, file->data + offset, length);
    return 0;
}

/* Members */

/* The rules of the kernel's posix_acl_valid(). */
static void check_acl(struct member_xattr acl)
{
    const unsigned named = ACL_USER | ACL_GROUP, needed = ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER;
    const char *bytes = acl.value;
    uint64_t seen = 0, last = 0;
    REQUIRE(acl.size % 8 == 4 && le_get(bytes, 4) == 2);
    for (size_t at = 4; at < acl.size; at += 8) {
        uint64_t tag = le_get(bytes + at, 2), rights = le_get(bytes + at + 2, 2);
        REQUIRE(__builtin_popcountll(tag) == 1 && tag <= ACL_OTHER && rights <= 7);
        REQUIRE(tag > last || (tag == last && tag & named));
        REQUIRE(!(tag & named) || le_get(bytes + at + 4, 4) != UINT32_MAX);
        REQUIRE(tag != ACL_GROUP_OBJ || member_acl_group_rights(acl) == rights << 3);
        seen |= last = tag;
    }
    REQUIRE((seen & needed) == needed && (seen & ACL_MASK || !(seen & named)));
}

static void check_member(const struct member *member)
{
    REQUIRE(strlen(buf_string(&member->name)) == member->name.length);
    REQUIRE(strlen(buf_string(&member->link)) == member->link.length);
}

static void check_times(const struct member *member)
{
    REQUIRE(member->mtime.tv_nsec >= 0 && member->mtime.tv_nsec < 1000000000);
    REQUIRE(member->atime.tv_nsec == UTIME_OMIT ||
            (member->atime.tv_nsec >= 0 && member->atime.tv_nsec < 1000000000));
}

static void check_xattrs(const struct member *member)
{
    size_t cursor = 0;
    for (struct member_xattr xattr; member_next_xattr(member, &cursor, &xattr);)
        if (!strcmp(xattr.name, MEMBER_ACCESS_ACL) || !strcmp(xattr.name, MEMBER_DEFAULT_ACL))
            check_acl(xattr);
    REQUIRE(cursor == member->xattrs.length);
}

static void check_acl_text(struct file file)
{
    struct member member = {0};
    char *text = strndup(file.data, file.size);
    REQUIRE(text);
    int status = member_add_acl(&member, MEMBER_ACCESS_ACL, text, false);
    REQUIRE(!status || ((status == -EINVAL || status == -ENOTSUP) && !member.xattrs.length));
    check_xattrs(&member);
    member_free(&member);
    free(text);
}

/* tar */

static void check_runs(const struct tar_reader *reader)
{
    const struct member *member = &reader->member;
    uint64_t end = 0, total = 0;
    REQUIRE(member->size <= INT64_MAX);
    for (size_t i = 0; i < BUF_COUNT(&member->runs, struct member_run); i++) {
        struct member_run run = BUF_ITEMS(&member->runs, struct member_run)[i];
        REQUIRE(run.length && run.offset >= end && run.offset < member->size &&
                run.length <= member->size - run.offset);
        end = run.offset + run.length;
        total += run.length;
    }
    REQUIRE(total == reader->body_length && (member_has_body(member) || !total));
    REQUIRE(reader->position <= INT64_MAX && reader->body % TAR_BLOCK_BYTES == 0 &&
            reader->position - reader->body == round_up(total, TAR_BLOCK_BYTES));
}

static void record_member(const struct tar_reader *reader, struct buf *record)
{
    const struct member *member = &reader->member;
    const struct buf *parts[] = {&member->name, &member->link, &member->runs, &member->xattrs};
    const uint64_t numbers[] = {reader->body, member->size, member->mode, member->uid, member->gid};
    check_member(member);
    check_times(member);
    check_xattrs(member);
    check_runs(reader);
    BUF_PUSH(record, numbers);
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        buf_add(record, parts[i]->data, parts[i]->length);
}

static struct buf read_tar(struct file file, bool unlimited, size_t step)
{
    struct tar_reader reader = {.unlimited = unlimited};
    struct error error = {""};
    struct buf record = {0};
    int event = TAR_MORE;
    while (event >= 0 && event != TAR_END && reader.position < file.size) {
        uint64_t at = reader.position;
        event = tar_feed(&reader, file.data + at, min_u64(step, file.size - at), &error);
        REQUIRE(reader.position > at);
        if (event == TAR_MEMBER)
            record_member(&reader, &record);
        if (event == TAR_GLOBAL && tar_global(&reader, "VRAMFS.version"))
            buf_add_string(&record, tar_global(&reader, "VRAMFS.version"));
    }
    REQUIRE(explained(event, &error) >= 0 || event == -EBADMSG || event == -ENOTSUP);
    BUF_PUSH(&record, event);
    tar_reader_free(&reader);
    return record;
}

/* The portions in which it arrives must make no difference. */
static void check_tar(struct file file, bool unlimited)
{
    for (size_t at = 0; at + TAR_BLOCK_BYTES <= file.size; at += TAR_BLOCK_BYTES) {
        struct tar_block *block = (struct tar_block *)(file.data + at);
        if (*block->magic == 'u' && *block->checksum == '0')
            snprintf(block->checksum, sizeof block->checksum, "%07o", tar_checksum(block));
    }
    struct buf whole = read_tar(file, unlimited, SIZE_MAX);
    struct buf parts = read_tar(file, unlimited, 100 + file.size % 1000);
    REQUIRE(same_bytes(&whole, &parts));
    buf_free(&whole);
    buf_free(&parts);
}

static void add_tar_entry(struct buf *tar, char kind, const char *data, size_t size)
{
    static const char zeros[TAR_BLOCK_BYTES];
    struct tar_block block = {"name", .checksum = "0", .kind = kind, .magic = "ustar"};
    snprintf(block.size, sizeof block.size, "%o", (unsigned)size);
    BUF_PUSH(tar, block);
    buf_add(tar, data, size);
    buf_add(tar, zeros, -size % TAR_BLOCK_BYTES);
}

static void check_pax(struct file file)
{
    struct buf records = {0}, tar = {0};
    const char *at = file.data, *end = at + file.size;
    for (const char *stop; (stop = memchr(at, '\n', (size_t)(end - at))) && stop > at;
         at = stop + 1) {
        buf_printf(&records, "%05td ", stop - at + 7);
        buf_add(&records, at, (size_t)(stop + 1 - at));
    }
    at += at < end;
    add_tar_entry(&tar, 'x', records.data, records.length);
    add_tar_entry(&tar, '0', at, (size_t)(end - at));
    check_tar((struct file){tar.data, tar.length}, file.size % 2);
    buf_free(&records);
    buf_free(&tar);
}

/* Indexes */

/* Of a table that has one part. */
static void mend_index(struct file file, enum piece_container container)
{
    size_t tail = container == PIECES_IN_GZIP ? 10 : 0, gap = tail ? 26 : 0;
    if (file.size < 32 + tail + gap)
        return;
    char *footer = file.data + file.size - 32 - tail;
    uint64_t count = le_get(footer, 8);
    if (memcmp(footer + 24, "vramfsIX", 8) != 0 || count > (size_t)(footer - gap - file.data) / 4)
        return;
    uint32_t sum = count ? XXH32(footer - gap - 4 * count, 4 * count, 0) : 0;
    le_put(footer + 16, XXH32(footer, 16, sum), 4);
}

/* Keeps the promises of piece_index.h, and is read alike after being written again. */
static void check_found_index(struct file file, enum piece_container container,
                              const struct piece_index *index)
{
    uint64_t total = 0;
    for (size_t i = 0; i < piece_count(index); i++) {
        uint32_t size = piece_size(index, i) & (container == PIECES_IN_LZ4 ? ~PIECE_STORED : ~0U);
        REQUIRE(size && size <= PIECE_MAX_COMPRESSED);
        total += size;
    }
    REQUIRE(total <= index->start && index->start < file.size);
    REQUIRE(container == PIECES_IN_ZIP ||
            div_up(index->plain_bytes, PIECE_BYTES) == piece_count(index));
    struct buf copy = {0};
    struct piece_index again;
    buf_add(&copy, file.data, index->start);
    REQUIRE(!piece_index_write(index, container, &copy) && copy.length == file.size);
    REQUIRE(!piece_index_read(&again, container, copy.length, read_file,
                              &(struct file){copy.data, copy.length}));
    REQUIRE(same_bytes(&again.sizes, &index->sizes) && again.plain_bytes == index->plain_bytes);
    piece_index_free(&again);
    buf_free(&copy);
}

static void check_index(struct file file, enum piece_container container)
{
    struct piece_index index;
    mend_index(file, container);
    int status = piece_index_read(&index, container, file.size, read_file, &file);
    REQUIRE(!status || status == -ENODATA);
    if (!status)
        check_found_index(file, container, &index);
    piece_index_free(&index);
}

/* The frames fill the file up to the table, and their lengths add up. */
static void check_seek_table(struct file file)
{
    struct piece_index index;
    int status = piece_index_read(&index, PIECES_IN_ZSTD, file.size, read_file, &file);
    REQUIRE(!status || status == -ENODATA);
    uint64_t sizes = 0, lengths = 0;
    for (size_t i = 0; !status && i < piece_count(&index); i++) {
        REQUIRE(piece_size(&index, i) && piece_size(&index, i) <= PIECE_MAX_FRAME_BYTES);
        size_t entry_bytes = file.data[file.size - 5] ? 12 : 8;
        REQUIRE(piece_length(&index, i) ==
                le_get(file.data + index.start + 12 + i * entry_bytes, 4));
        sizes += piece_size(&index, i);
        lengths += piece_length(&index, i);
    }
    REQUIRE(status || (sizes == index.start && lengths == index.plain_bytes));
    piece_index_free(&index);
}

/* zip */

static void check_zip(struct file file)
{
    struct zip_directory directory = {read_file, &file, .file_bytes = file.size};
    struct member member = {0};
    struct zip_entry entry;
    int status = zip_directory_open(&directory);
    if (!status)
        check_index((struct file){file.data, directory.start}, PIECES_IN_ZIP);
    for (size_t count = 1;
         !status && directory.left && !(status = zip_directory_next(&directory, &entry, &member));
         count++) {
        REQUIRE(46 * count <= file.size - directory.start);
        check_member(&member);
        REQUIRE(S_ISREG(member.mode) || S_ISDIR(member.mode) || S_ISLNK(member.mode));
        REQUIRE(directory.prefix <= directory.start && entry.offset >= directory.prefix);
        if (entry.offset < sub_or_zero(file.size, ZIP_LOCAL_BYTES)) {
            uint64_t bytes = zip_local_bytes((const uint8_t *)file.data + entry.offset, &entry);
            REQUIRE(!bytes || (bytes >= ZIP_LOCAL_BYTES && file.data[entry.offset] == 'P'));
            if (bytes && bytes <= file.size - entry.offset) {
                zip_fields_read_times((const uint8_t *)file.data + entry.offset, &member);
                check_times(&member);
            }
        }
    }
    REQUIRE(!status || status == -ENODATA);
    member_free(&member);
    zip_directory_free(&directory);
}

/* LZ4 */

static int decompress_frame(struct file file, struct buf *out)
{
    static char compressed[LZ4_SPAN_COMPRESSED_BYTES], plain[LZ4_SPAN_BYTES];
    struct lz4_frame frame;
    struct error error = {""};
    int fd = memfd_create("frame", 0);
    REQUIRE(fd >= 0 && write(fd, file.data, file.size) == (ssize_t)file.size);
    int status = lz4_frame_open(&frame, fd, file.size, &error);
    for (struct lz4_span span = {0};
         !status && !span.last && !(status = lz4_frame_advance(&frame, &span, &error));) {
        REQUIRE(span.length <= sizeof compressed);
        int length = lz4_frame_decompress(&frame, span, compressed, plain, &error);
        REQUIRE(length <= (int)sizeof plain);
        status = length < 0 ? length : buf_add(out, plain, (size_t)length) ? 0 : -ENOMEM;
    }
    REQUIRE(!explained(status, &error) || status == -EBADMSG || status == -ENOTSUP);
    lz4_frame_close(&frame);
    close(fd);
    return status;
}

/* Returns the bytes of the first frame, or 0 if liblz4 refuses it. */
static size_t decompress_with_library(struct file file, struct buf *out)
{
    static char plain[LZ4_SPAN_BYTES];
    LZ4F_dctx *context;
    size_t at = 0, hint = 1, made = 0;
    REQUIRE(!LZ4F_createDecompressionContext(&context, LZ4F_VERSION));
    while (hint && !LZ4F_isError(hint) && (at < file.size || made)) {
        size_t taken = file.size - at;
        made = sizeof plain;
        hint = LZ4F_decompress(context, plain, &made, file.data + at, &taken,
                               &(LZ4F_decompressOptions_t){.skipChecksums = 1});
        buf_add(out, plain, made);
        at += taken;
    }
    LZ4F_freeDecompressionContext(context);
    return hint ? 0 : at;
}

static void check_lz4(struct file file)
{
    struct buf ours = {0}, theirs = {0};
    check_index(file, PIECES_IN_LZ4);
    int status = decompress_frame(file, &ours);
    size_t frame_bytes = decompress_with_library(file, &theirs);
    if (!status && frame_bytes)
        REQUIRE(same_bytes(&ours, &theirs));
    if (frame_bytes && frame_bytes == file.size && !memcmp(file.data, "\x04\x22\x4d\x18\x64", 5))
        REQUIRE(!status); /* as the lz4 program writes it */
    buf_free(&ours);
    buf_free(&theirs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct file file = {exact_copy(data + 1, size - 1), size - 1};
    if (*data == 'p')
        check_pax(file);
    else if (*data == 'a')
        check_acl_text(file);
    else if (*data == 'z')
        check_zip(file);
    else if (*data == 'l')
        check_lz4(file);
    else if (*data == 's')
        check_seek_table(file);
    else if (*data == 'g' || *data == 'i')
        check_index(file, *data == 'g' ? PIECES_IN_GZIP : PIECES_IN_ZIP);
    else
        check_tar(file, *data == 'T');
    free(file.data);
    return 0;
}
