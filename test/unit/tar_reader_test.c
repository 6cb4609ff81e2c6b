/* The parser of tar headers, on streams built by hand and then changed at random. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "format/tar_reader.h"

static struct error error;

static void add_padded(struct buf *tar, const void *data, size_t length)
{
    buf_add(tar, data, length);
    while (tar->length % TAR_BLOCK_BYTES)
        buf_add_char(tar, 0);
}

static void seal(char *block)
{
    unsigned sum = 0;
    memset(block + 148, ' ', 8);
    for (size_t i = 0; i < TAR_BLOCK_BYTES; i++)
        sum += (unsigned char)block[i];
    snprintf(block + 148, 8, "%06o", sum & 0777777);
}

static void add_header(struct buf *tar, char kind, size_t size)
{
    char block[TAR_BLOCK_BYTES] = "short";
    snprintf(block + 100, 8, "0000640");
    snprintf(block + 124, 12, "%011o", (unsigned)size);
    snprintf(block + 257, 6, "ustar");
    block[156] = kind;
    seal(block);
    buf_add(tar, block, sizeof block);
}

/* Records of 10 to 99 bytes, with a bar after each. */
static void add_records(struct buf *tar, char kind, const char *records)
{
    struct buf text = {0};
    for (int length; *records; records += length + 1) {
        length = (int)strcspn(records, "|");
        buf_printf(&text, "%d %.*s\n", length + 4, length, records);
    }
    add_header(tar, kind, text.length);
    add_padded(tar, text.data, text.length);
    buf_free(&text);
}

/* One file, of 5 stored bytes after any map. */
static struct buf make_tar(const char *records, const char *map)
{
    struct buf tar = {0};
    add_records(&tar, 'g', "comment=hello|");
    add_records(&tar, 'x', records);
    add_header(&tar, '0', (map ? TAR_BLOCK_BYTES : 0) + 5);
    if (map)
        add_padded(&tar, map, strlen(map));
    add_padded(&tar, "12345", 5);
    memset(buf_extend(&tar, 2 * TAR_BLOCK_BYTES), 0, 2 * TAR_BLOCK_BYTES);
    return tar;
}

/* TAR_MORE if the input ends first. */
static int next_event(struct tar_reader *reader, const struct buf *tar, size_t portion)
{
    int event = TAR_MORE;
    while (event == TAR_MORE && reader->position < tar->length)
        event = tar_feed(reader, tar->data + reader->position,
                         min_u64(portion, tar->length - reader->position), &error);
    return event;
}

#define SPARSE "GNU.sparse.major=1|GNU.sparse.minor=0|GNU.sparse.realsize=9000000000|"
#define EVERYTHING                                                                                 \
    "GNU.sparse.name=real\xff|" SPARSE "path=stand-in|uid=4000000000|mtime=-1.25|"                 \
    "atime=1.0000000019|SCHILY.xattr.user.a%3Db=c=d|SCHILY.acl.access=u::rw-,u:bob:r--:7,g::---,"  \
    "m::r--,o::---|"
#define MAP "3\n0\n2\n8000000000\n3\n9000000000\n0\n"

static void fields_arrive_whatever_the_portions(void **state)
{
    (void)state;
    static const struct member_run runs[] = {{0, 2}, {8000000000, 3}};
    static const size_t portions[] = {1, 7, 512, 513, 100000};
    struct buf tar = make_tar(EVERYTHING, MAP);
    for (size_t i = 0; i < ARRAY_LEN(portions); i++) {
        struct tar_reader reader = {0};
        const struct member *member = &reader.member;
        struct member_xattr xattr;
        size_t cursor = 0;
        assert_int_equal(next_event(&reader, &tar, portions[i]), TAR_GLOBAL);
        assert_string_equal(tar_global(&reader, "comment"), "hello");
        assert_int_equal(next_event(&reader, &tar, portions[i]), TAR_MEMBER);
        assert_string_equal(member->name.data, "real\xff");
        assert_int_equal(member->mode, S_IFREG | 0640);
        assert_int_equal(member->uid, 4000000000);
        assert_true(member->mtime.tv_sec == -2 && member->mtime.tv_nsec == 750000000);
        assert_true(member->atime.tv_sec == 1 && member->atime.tv_nsec == 1);
        assert_int_equal(member->size, 9000000000);
        assert_int_equal(member->runs.length, sizeof runs);
        assert_memory_equal(member->runs.data, runs, sizeof runs);
        assert_memory_equal(tar.data + reader.body, "12345", 5);
        assert_true(member_next_xattr(member, &cursor, &xattr));
        assert_string_equal(xattr.name, "user.a=b");
        assert_int_equal(xattr.size, 3);
        assert_true(member_next_xattr(member, &cursor, &xattr));
        assert_string_equal(xattr.name, MEMBER_ACCESS_ACL);
        assert_memory_equal((const char *)xattr.value + 12, "\2\0\4\0\7\0\0\0", 8);
        assert_int_equal(next_event(&reader, &tar, portions[i]), TAR_END);
        tar_reader_free(&reader);
    }
    buf_free(&tar);
}

static void bad_records_and_maps_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *records, *map;
        int status;
    } cases[] = {
        {"uid=4294967296|", NULL, -EBADMSG},
        {"size=9223372036854775807|", NULL, -EBADMSG},
        {"mtime=1.5x|", NULL, -EBADMSG},
        {"no equals sign|", NULL, -EBADMSG},
        {"SCHILY.acl.access=u::rw-,u:7:r--,g::---,o::---|", NULL, -EBADMSG},
        {"SCHILY.acl.access=u::rw-,u::r--,g::---,o::---|", NULL, -EBADMSG},
        {"SCHILY.acl.access=u::rw-,u:bob:r--,g::---,m::r--,o::---|", NULL, -ENOTSUP},
        {"GNU.sparse.numblocks=1|", NULL, -ENOTSUP},
        {SPARSE, "2\n4\n2\n5\n3\n", -EBADMSG},
        {SPARSE, "1\n8999999999\n5\n", -EBADMSG},
        {SPARSE, "1\n0\n4\n", -EBADMSG},
        {SPARSE, "2\n0\n5\n", -EBADMSG},
        {SPARSE, "99999999999999999999\n", -EBADMSG},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct buf tar = make_tar(cases[i].records, cases[i].map);
        struct tar_reader reader = {0};
        assert_int_equal(next_event(&reader, &tar, tar.length), TAR_GLOBAL);
        assert_int_equal(next_event(&reader, &tar, tar.length), cases[i].status);
        tar_reader_free(&reader);
        buf_free(&tar);
    }
}

static void a_stream_may_end_only_between_members(void **state)
{
    (void)state;
    struct buf tar = make_tar("path=name|", NULL);
    size_t whole = tar.length, after_global = 2 * TAR_BLOCK_BYTES;
    for (tar.length = 1; tar.length < whole; tar.length++) {
        struct tar_reader reader = {0};
        while (next_event(&reader, &tar, whole) > TAR_MORE)
            continue;
        assert_int_equal(tar_may_end(&reader, tar.length),
                         tar.length == after_global || tar.length >= whole - 2 * TAR_BLOCK_BYTES);
        tar_reader_free(&reader);
    }
    buf_free(&tar);
}

static void old_and_odd_headers_are_read_as_gnu_tar_reads_them(void **state)
{
    (void)state;
    struct buf tar = {0};
    struct tar_reader reader = {0};
    add_records(&tar, 'x', "path=overruled|");
    add_records(&tar, 'x', "uid=1234|");
    add_header(&tar, '0', 1);
    struct tar_block *header = (struct tar_block *)(tar.data + tar.length) - 1;
    memset(header->magic, 0, sizeof header->magic);
    snprintf(header->name, sizeof header->name, "\xe9/");
    snprintf(header->checksum, sizeof header->checksum, "%06o",
             (tar_checksum(header) - 256) & 0777777);
    assert_int_equal(next_event(&reader, &tar, tar.length), TAR_MEMBER);
    assert_string_equal(reader.member.name.data, "\xe9/");
    assert_int_equal(reader.member.uid, 1234);
    assert_int_equal(reader.member.mode, S_IFDIR | 0640);
    assert_int_equal(reader.position, tar.length);
    tar_reader_free(&reader);
    buf_free(&tar);
}

static void check_runs(const struct tar_reader *reader)
{
    const struct member *member = &reader->member;
    uint64_t end = 0, total = 0;
    for (size_t i = 0; i < BUF_COUNT(&member->runs, struct member_run); i++) {
        struct member_run run = BUF_ITEMS(&member->runs, struct member_run)[i];
        assert_true(run.length && run.offset >= end);
        end = run.offset + run.length;
        assert_true(end > run.offset && end <= member->size);
        total += run.length;
    }
    assert_int_equal(total, reader->body_length);
}

static void changed_streams_give_sound_members_or_an_error(void **state)
{
    (void)state;
    static const char bytes[] = "0199\n =-.:,\0\x80\xffxgLK125";
    unsigned seed = 1, members = 0, errors = 0;
    for (int trial = 0; trial < 20000; trial++) {
        struct buf tar = make_tar(EVERYTHING, MAP);
        for (int change = 0; change <= trial % 4; change++) {
            size_t block = (size_t)rand_r(&seed) % 6;
            char *start = tar.data + block * TAR_BLOCK_BYTES;
            start[rand_r(&seed) % (block == 5 ? 40 : 260)] =
                bytes[(size_t)rand_r(&seed) % sizeof bytes];
            if (block % 2 == 0)
                seal(start);
        }
        struct tar_reader reader = {0};
        int event;
        while ((event = next_event(&reader, &tar, 700)) == TAR_GLOBAL || event == TAR_MEMBER) {
            if (event == TAR_MEMBER)
                check_runs(&reader);
            members += event == TAR_MEMBER;
        }
        errors += event < 0;
        tar_reader_free(&reader);
        buf_free(&tar);
    }
    assert_true(members > 1000 && errors > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_arrive_whatever_the_portions),
        cmocka_unit_test(bad_records_and_maps_are_refused),
        cmocka_unit_test(a_stream_may_end_only_between_members),
        cmocka_unit_test(old_and_odd_headers_are_read_as_gnu_tar_reads_them),
        cmocka_unit_test(changed_streams_give_sound_members_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
