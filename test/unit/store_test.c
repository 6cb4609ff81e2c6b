/* How the store lays files out and accounts for them, and that its check can fail. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "fixture.h"
#include "fs/internal.h"
#include "store/internal.h"

#define VOLUME_BYTES (64 * MIB)

static struct fixture fixture;
static char data[MIB];

static int set_up(void **state)
{
    (void)state;
    fixture_open(&fixture, VOLUME_BYTES, 0);
    fixture_fill(&(uint64_t){1}, data, sizeof data);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    fixture_close(&fixture);
    return 0;
}

static uint64_t used(void)
{
    return fs_usage(fixture.fs).store.used_bytes;
}

static ssize_t try_write(struct inode *file, uint64_t offset, size_t length)
{
    return fs_write(fixture.fs, file,
                    &(struct fs_write){offset, data, length, NULL, .from_mapping = false}, NULL);
}

static void fill_volume(struct inode *file)
{
    uint64_t size = 0;
    for (ssize_t written; (written = try_write(file, size, sizeof data)) > 0;)
        size += (uint64_t)written;
}

static unsigned count_extents(struct inode *file)
{
    struct store_iter iter;
    struct store_chunk chunk;
    unsigned extents = 0;
    uint64_t next = UINT64_MAX;
    store_iter_init(&iter, fs_store(fixture.fs), &file->file, 0);
    for (; store_iter_next(&iter, &chunk); next = chunk.address + CHUNK_BYTES)
        extents += chunk.address != next;
    return extents;
}

static void files_that_grow_at_once_get_long_extents(void **state)
{
    (void)state;
    struct inode *files[] = {fixture_file(&fixture, "a"), fixture_file(&fixture, "b"),
                             fixture_file(&fixture, "c")};
    for (uint64_t offset = 0; offset < 16 * MIB; offset += 16 * KIB)
        for (size_t i = 0; i < ARRAY_LEN(files); i++)
            fixture_write(&fixture, files[i], offset, data, 16 * KIB);
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        assert_in_range(count_extents(files[i]), 1, 6);
}

static void pieces_out_of_order_still_make_one_extent(void **state)
{
    (void)state;
    struct inode *file = fixture_file(&fixture, "file");
    for (uint64_t piece = 0; piece < 48; piece++)
        fixture_write(&fixture, file, (piece / 8 * 8 + piece * 5 % 8) * MIB, data, MIB);
    assert_int_equal(count_extents(file), 1);
}

static void every_byte_of_the_volume_can_be_written(void **state)
{
    (void)state;
    struct inode *big = fixture_file(&fixture, "big"), *last = fixture_file(&fixture, "last");
    assert_int_equal(fs_fallocate(fixture.fs, big, 0, 0, VOLUME_BYTES - CHUNK_BYTES, NULL, NULL),
                     0);
    /* With no second chunk to move to, this one has to grow where it lies. */
    for (uint64_t offset = 0; offset < CHUNK_BYTES; offset += 512)
        fixture_write(&fixture, last, offset, data, 512);
    assert_int_equal(used(), VOLUME_BYTES);
    assert_int_equal(try_write(last, CHUNK_BYTES, 1), -ENOSPC);
    assert_int_equal(try_write(big, 12345, sizeof data), sizeof data);
}

static void a_short_tail_ends_in_a_size_class(void **state)
{
    (void)state;
    struct inode *file = fixture_file(&fixture, "file");
    fixture_write(&fixture, file, 0, data, 1);
    assert_int_equal(used(), KIB);
    fs_open(fixture.fs, file);
    fixture_write(&fixture, file, 0, data, CHUNK_BYTES + 3000);
    fs_close(fixture.fs, file, true);
    assert_int_equal(used(), CHUNK_BYTES + 4 * KIB);
}

static void a_far_byte_costs_little_and_gives_it_back(void **state)
{
    (void)state;
    struct inode *file = fixture_file(&fixture, "file");
    fixture_write(&fixture, file, 0, data, 1);
    uint64_t metadata = fs_usage(fixture.fs).metadata_bytes;
    fixture_write(&fixture, file, STORE_MAX_FILE_BYTES - 1, data, 1);
    assert_int_equal(try_write(file, STORE_MAX_FILE_BYTES, 1), -EFBIG);
    assert_int_equal(fs_seek(file, MIB, true), STORE_MAX_FILE_BYTES + 1 - CHUNK_BYTES);
    assert_in_range(fs_usage(fixture.fs).metadata_bytes - metadata, 1, 16 * KIB);
    fixture_check(&fixture);
    assert_int_equal(fs_setattr(fixture.fs, file, &fixture_root, FS_SET_SIZE, &(struct stat){0}),
                     0);
    assert_true(fs_usage(fixture.fs).metadata_bytes <= metadata);
    assert_int_equal(used(), 0);
}

static void a_refused_reservation_takes_nothing(void **state)
{
    (void)state;
    struct inode *file = fixture_file(&fixture, "file"), *other = fixture_file(&fixture, "other");
    fixture_write(&fixture, file, 0, data, sizeof data);
    assert_int_equal(fs_fallocate(fixture.fs, other, 0, 0, VOLUME_BYTES, NULL, NULL), -ENOSPC);
    assert_int_equal(used(), sizeof data);
}

static void a_full_volume_keeps_shared_bytes_and_still_truncates(void **state)
{
    (void)state;
    static char back[MIB];
    struct inode *file = fixture_file(&fixture, "file"), *copy = fixture_file(&fixture, "copy");
    fixture_write(&fixture, file, 0, data, sizeof data);
    fill_volume(fixture_file(&fixture, "filler"));
    assert_int_equal(fs_copy(fixture.fs, copy, 0, file, 0, sizeof data, NULL), sizeof data);
    assert_int_equal(try_write(copy, 1, 1), -ENOSPC);
    struct stat st = {.st_size = 100000};
    assert_int_equal(fs_setattr(fixture.fs, copy, &fixture_root, FS_SET_SIZE, &st), 0);
    assert_int_equal(fixture_read(&fixture, copy, NULL, 0, back, sizeof back), 100000);
    assert_memory_equal(back, data, 100000);
}

static void a_truncation_that_runs_out_of_host_memory_cuts_nothing(void **state)
{
    (void)state;
    static char back[MIB];
    const uint64_t size = CHUNK_BYTES * MAP_FANOUT * 3;
    struct store *store = fs_store(fixture.fs);
    struct inode *file = fixture_file(&fixture, "file");
    for (uint64_t at = 0; at < size; at += sizeof data)
        fixture_write(&fixture, file, at, data, sizeof data);

    /* The budget may reach twice its limit. That covers the root and one of the three leaves. */
    struct store_file frozen = store_freeze(store, &file->file);
    uint64_t limit = store->budget->limit;
    store->budget->limit = (store->budget->used + sizeof(struct map_node) * 5 / 2) / 2;
    assert_int_equal(store_truncate(store, &file->file, 100), -ENOSPC);
    store->budget->limit = limit;
    store_file_release(store, &frozen);
    for (uint64_t at = 0; at < size; at += sizeof data) {
        assert_int_equal(fixture_read(&fixture, file, NULL, at, back, sizeof back), sizeof back);
        assert_true(!memcmp(back, data, sizeof data));
    }
}

static atomic_bool revoked;

static void note_revoke(void *context)
{
    (void)context;
    revoked = true;
}

static void *release_when_revoked(void *view)
{
    for (int i = 0; i < 20000 && !revoked; i++)
        clock_sleep(MILLISECOND);
    view_release(view);
    return NULL;
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static void a_writer_outranks_a_view_that_holds_its_room(void **state)
{
    (void)state;
    struct inode *file = fixture_file(&fixture, "file");
    fixture_write(&fixture, file, 0, data, sizeof data);
    struct view_operand operand = {.path = "file", .name = "file"};
    struct view_request request = {&fixture_root, &operand, 1, .revoke = note_revoke};
    struct view *view;
    assert_int_equal(view_take(fixture.fs, &request, &view), 0);
    fill_volume(fixture_file(&fixture, "filler"));
    assert_false(revoked); /* revoking the view would have won that writer no room */

    struct fs_write write = {.data = "x", .length = 1};
    assert_int_equal(fs_write(fixture.fs, file, &write, &(struct fs_cancel_check){always, NULL}),
                     -EINTR);
    pthread_t job;
    assert_int_equal(pthread_create(&job, NULL, release_when_revoked, view), 0);
    assert_int_equal(fs_write(fixture.fs, file, &write, NULL), 1);
    assert_true(revoked);
    assert_int_equal(pthread_join(job, NULL), 0);
}

static void a_file_costs_under_400_bytes_of_metadata(void **state)
{
    (void)state;
    uint64_t before = fs_usage(fixture.fs).metadata_bytes;
    const unsigned count = 20000;
    for (unsigned i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "file-%06u.txt", i);
        fixture_write(&fixture, fixture_file(&fixture, name), 0, data, 1);
    }
    assert_in_range((fs_usage(fixture.fs).metadata_bytes - before) / count, 100, 399);
}

static void the_limit_moves_but_not_below_what_is_used(void **state)
{
    (void)state;
    struct store *store = fs_store(fixture.fs);
    struct inode *file = fixture_file(&fixture, "file");
    struct error error;
    for (uint64_t limit = 2 * MIB; limit <= 3 * MIB; limit += MIB) {
        assert_int_equal(store_resize(store, limit, &error), 0);
        fill_volume(file);
        assert_int_equal(used(), limit);
        assert_int_equal(store_resize(store, limit - CHUNK_BYTES, &error), -ENOSPC);
        assert_int_equal(fs_usage(fixture.fs).store.total_bytes, limit);
    }
}

#define EXPECT_PROBLEM(...) FIXTURE_EXPECT_PROBLEM(&fixture, __VA_ARGS__)

static void the_check_finds_each_kind_of_damage(void **state)
{
    (void)state;
    struct store *store = fs_store(fixture.fs);
    struct inode *file = fixture_file(&fixture, "file");
    fixture_write(&fixture, file, 0, data, sizeof data);
    struct placement *first = placement_of(store, map_get(&file->file.map, 0).placement);
    EXPECT_PROBLEM(first->references, 1, "has 1 references but counts 2");
    EXPECT_PROBLEM(first->address, CHUNK_BYTES, "overlaps another");
    EXPECT_PROBLEM(first->address, 32 * MIB, "in use but free");
    EXPECT_PROBLEM(first->address, 1, "no block of the allocator");
    EXPECT_PROBLEM(store->allocs[0].taken[5], 1, "allocated but not in use");
    EXPECT_PROBLEM(store->allocs[0].used_bytes, 1, "allocator:");
    EXPECT_PROBLEM(file->file.map.root.child->references, 1, "a map node");
    EXPECT_PROBLEM(file->file.size, UINT64_MAX, "past the end");
    EXPECT_PROBLEM(file->file.blocks, 1, "blocks but counts");
    EXPECT_PROBLEM(file->nlink, 1, "its names do not give");
    EXPECT_PROBLEM(fixture.root->nlink, 1, "its entries do not give");
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(files_that_grow_at_once_get_long_extents),
        TEST(pieces_out_of_order_still_make_one_extent),
        TEST(every_byte_of_the_volume_can_be_written),
        TEST(a_short_tail_ends_in_a_size_class),
        TEST(a_far_byte_costs_little_and_gives_it_back),
        TEST(a_refused_reservation_takes_nothing),
        TEST(a_full_volume_keeps_shared_bytes_and_still_truncates),
        TEST(a_truncation_that_runs_out_of_host_memory_cuts_nothing),
        TEST(a_writer_outranks_a_view_that_holds_its_room),
        TEST(a_file_costs_under_400_bytes_of_metadata),
        TEST(the_limit_moves_but_not_below_what_is_used),
        TEST(the_check_finds_each_kind_of_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
