/* OpenCL commands fail, through the shim's panel. The result must be EIO, and never wrong bytes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/faults/panel.h"
#include "base/clock.h"
#include "image/image.h"
#include "job_fixture.h"
#include "kernels/builtin.h"
#include "store/internal.h"
#include "tools/grep/kernels.h"
#include "tools/hash/kernels.h"
#include "tools/table.h"

#define FILE_BYTES (4 * CHUNK_BYTES)
#define PAGE 4096

static struct fixture fixture;

/* Waits for the kernels' known-answer tests, which would otherwise use up the faults. */
static int await_kernels(void)
{
    const struct kernel *const used[] = {
        &kernel_grep_list, &kernel_move,         &kernel_xxh3_blocks,   &kernel_fingerprint,
        &kernel_compare,   &kernel_lz4_compress, &kernel_lz4_decompress};
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_LEN(used); i++)
        status = device_await_kernel(fixture.device, used[i], 120 * SECOND);
    return status;
}

static int set_up(void **state)
{
    fixture_open_with(&fixture, 8 * MIB, 0,
                      (struct store_features){.compress = *state, .dedup = *state});
    return await_kernels();
}

static int tear_down(void **state)
{
    (void)state;
    fixture_close(&fixture);
    return 0;
}

static void a_failed_write_poisons_its_range_alone(void **state)
{
    (void)state;
    static char data[FILE_BYTES], back[FILE_BYTES];
    fixture_fill(&(uint64_t){1}, data, sizeof data);
    struct inode *file = fixture_file(&fixture, "file"), *other = fixture_file(&fixture, "other");
    fixture_write(&fixture, file, 0, data, sizeof data);
    assert_int_equal(fs_sync(fixture.fs, file), 0);

    panel->countdown = 1;
    fixture_write(&fixture, file, PAGE, data + PAGE, PAGE);
    assert_int_equal(fs_sync(fixture.fs, file), -EIO);
    assert_int_equal(fixture_read(&fixture, file, NULL, 2 * PAGE - 1, back, 1), -EIO);
    assert_int_equal(fixture_read(&fixture, file, NULL, 0, back, PAGE), PAGE);
    assert_int_equal(fixture_read(&fixture, file, NULL, 2 * (uint64_t)PAGE, back, PAGE), PAGE);
    fixture_write(&fixture, other, 0, data, PAGE);
    assert_int_equal(fs_sync(fixture.fs, other), 0);

    /* A copy on the device carries the damage along. */
    assert_int_equal(fs_copy(fixture.fs, other, 1, file, PAGE, 10, NULL), 10);
    assert_int_equal(fixture_read(&fixture, other, NULL, 1, back, 1), -EIO);

    /* The next write reports it, once; writing the range again mends it. */
    struct fs_write again = {.offset = PAGE, .data = data + PAGE, .length = PAGE};
    assert_int_equal(fs_write(fixture.fs, file, &again, NULL), -EIO);
    assert_int_equal(fs_write(fixture.fs, file, &again, NULL), PAGE);
    assert_int_equal(fs_sync(fixture.fs, file), 0);
    assert_int_equal(fixture_read(&fixture, file, NULL, 0, back, sizeof back), sizeof back);
    assert_memory_equal(back, data, sizeof data);
    fixture_delete(&fixture, "file", file);
    fixture_delete(&fixture, "other", other);
}

struct tracked {
    struct inode *inode;
    char bytes[FILE_BYTES];
};

static unsigned errors_seen;

static void tracked_write(struct tracked *file, uint64_t *random, uint64_t offset, size_t length)
{
    fixture_fill_text(random, file->bytes + offset, length);
    struct fs_write write = {.offset = offset, .data = file->bytes + offset, .length = length};
    ssize_t result;
    while ((result = fs_write(fixture.fs, file->inode, &write, NULL)) == -EIO)
        errors_seen++;
    assert_int_equal(result, length);
}

/* Reads in order, and then many pieces at once; each is right or EIO. */
static void verify(const struct tracked *file)
{
    static char back[FILE_BYTES];
    struct stream_reader reader = {0};
    for (uint64_t at = 0; at < FILE_BYTES; at += 8 * (uint64_t)PAGE) {
        ssize_t got = fixture_read(&fixture, file->inode, &reader, at, back, 8 * (size_t)PAGE);
        errors_seen += got == -EIO;
        if (got != -EIO) {
            assert_int_equal(got, 8 * PAGE);
            assert_memory_equal(back, file->bytes + at, 8 * (size_t)PAGE);
        }
    }
    stream_reader_close(&reader);

    struct stream_read reads[8];
    for (size_t i = 0; i < ARRAY_LEN(reads); i++) {
        reads[i] =
            (struct stream_read){.offset = i * 30001, .length = PAGE, .buffer = back + i * PAGE};
        fs_read(fixture.fs, file->inode, &reads[i], false);
    }
    for (size_t i = 0; i < ARRAY_LEN(reads); i++) {
        if (stream_wait(fs_store(fixture.fs), &reads[i]) == -EIO)
            errors_seen++;
        else
            assert_memory_equal(reads[i].buffer, file->bytes + reads[i].offset, PAGE);
    }
}

/* Uses every kind of command: transfer, scatter, gather, copy and fill. */
static void workload(uint64_t seed)
{
    static struct tracked first, second;
    first = (struct tracked){.inode = fixture_file(&fixture, "first")};
    second = (struct tracked){.inode = fixture_file(&fixture, "second")};
    tracked_write(&first, &seed, 0, 100);
    tracked_write(&first, &seed, 70000, FILE_BYTES - 70000);
    errors_seen += fs_sync(fixture.fs, first.inode) == -EIO;
    assert_int_equal(fs_copy(fixture.fs, second.inode, 0, first.inode, 0, FILE_BYTES, NULL),
                     FILE_BYTES);
    memcpy(second.bytes, first.bytes, FILE_BYTES);
    for (uint64_t i = 0; i < 24; i++)
        tracked_write(&second, &seed, i * 7 % 24 * 10000, 1000);
    verify(&first);
    verify(&second);
    fixture_delete(&fixture, "first", first.inode);
    fixture_delete(&fixture, "second", second.inode);
}

/* Fingerprints, compares, compresses, decompresses, and closes gaps between blobs. */
static void compression_workload(uint64_t seed)
{
    static struct tracked files[3];
    const char *const names[] = {"first", "second", "same"};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        files[i] = (struct tracked){.inode = fixture_file(&fixture, names[i])};
        tracked_write(&files[i], &(uint64_t){seed << 32 | (i ? 1U << 31 : 0)}, 0, FILE_BYTES);
        errors_seen += fs_sync(fixture.fs, files[i].inode) == -EIO;
    }
    fixture_delete(&fixture, names[0], files[0].inode);
    store_make_room(fs_store(fixture.fs), &(uint64_t){0}, true);
    tracked_write(&files[2], &seed, 70000, 10);
    for (size_t i = 1; i < ARRAY_LEN(files); i++) {
        verify(&files[i]);
        fixture_delete(&fixture, names[i], files[i].inode);
    }
}

static void fail_each_command_in_turn(void **state)
{
    int faults = 0;
    for (;; faults++) {
        errors_seen = 0;
        panel->countdown = faults + 1;
        (*state ? compression_workload : workload)((uint64_t)faults);
        if (panel->countdown)
            break;
        fixture_check(&fixture);
        assert_int_equal(fs_usage(fixture.fs).store.used_bytes, 0);
        assert_int_equal(device_stats(fixture.device).errors, faults + 1);
    }
    panel->countdown = 0;
    assert_int_equal(errors_seen, 0);
    assert_true(faults > 40);
}

/* Returns the job's messages. `out` gets the archive's bytes, or none if no file was made. */
static struct buf make_archive(struct job_fixture *jobs, const char *format, struct buf *out)
{
    char line[64];
    struct job *job;
    snprintf(line, sizeof line, "--format %s out file", format);
    assert_int_equal(job_fixture_start(jobs, "archive", line, &job), 0);
    struct buf said = job_fixture_answer(job);
    struct inode *made;
    int64_t left = atomic_exchange(&panel->countdown, 0);
    buf_truncate(out, 0);
    if (!fs_lookup(fixture.fs, fixture.root, "out", &made)) {
        struct stat st;
        fs_stat(made, &st);
        size_t size = (size_t)st.st_size;
        assert_int_equal(fixture_read(&fixture, made, NULL, 0, buf_extend(out, size), size), size);
        fixture_delete(&fixture, "out", made);
    }
    panel->countdown = left;
    return said;
}

static void fail_each_command_of_archive(struct job_fixture *jobs, const char *format)
{
    struct buf good = {0}, made = {0}, said = make_archive(jobs, format, &good);
    assert_string_equal(buf_string(&said), "");
    int faults = 0;
    for (; !panel->countdown; faults++) {
        buf_free(&said);
        panel->countdown = faults + 1;
        said = make_archive(jobs, format, &made);
        assert_int_equal(made.length, said.length ? 0 : good.length);
        assert_memory_equal(made.data, good.data, made.length);
    }
    panel->countdown = 0;
    assert_true(faults > 5);
    assert_string_equal(buf_string(&said), ""); /* no fault has outlived its job */
    buf_free(&said);
    buf_free(&good);
    buf_free(&made);
}

static void an_archive_is_right_or_absent(void **state)
{
    (void)state;
    static const char *const formats[] = {"tar", "tar.lz4", "tar.gz", "tar.zst", "zip"};
    static char data[CHUNK_BYTES + PAGE];
    struct job_fixture jobs = {fixture, jobs_create(fixture.fs, 0, job_type_of)};
    struct inode *file = fixture_file(&fixture, "file");
    fixture_fill_text(&(uint64_t){1}, data, sizeof data);
    fixture_write(&fixture, file, 0, data, sizeof data);
    assert_int_equal(fs_sync(fixture.fs, file), 0);
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        fail_each_command_of_archive(&jobs, formats[i]);

    panel->countdown = 1;
    fixture_write(&fixture, file, PAGE, data, PAGE);
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        struct buf made = {0}, said = make_archive(&jobs, formats[i], &made);
        assert_string_equal(buf_string(&said), "archive: cannot read file: Input/output error\n");
        assert_int_equal(made.length, 0);
        buf_free(&said);
    }
    jobs_destroy(jobs.jobs);
    fixture_delete(&fixture, "file", file);
}

static void a_lost_range_fails_a_save_and_names_its_file(void **state)
{
    (void)state;
    static char data[FILE_BYTES];
    char directory[] = "/tmp/vramfs-fault.XXXXXX", path[64];
    assert_non_null(mkdtemp(directory));
    snprintf(path, sizeof path, "%s/image", directory);
    struct image image;
    struct image_lock lock;
    assert_int_equal(image_lock_try(&lock, path, &(struct image_holder){0}), 0);
    image_init(&image, path, &lock, false);
    struct job_fixture saving = {fixture, jobs_create(fixture.fs, 0, job_type_of)};
    jobs_set_image(saving.jobs, &image);
    struct inode *file = fixture_file(&fixture, "file");
    fixture_write(&fixture, file, 0, data, sizeof data);
    job_fixture_expect_text(&saving, "save", "/", "");

    panel->countdown = 1;
    fixture_write(&fixture, file, PAGE, data, PAGE);
    assert_int_equal(fs_sync(fixture.fs, file), -EIO);
    job_fixture_expect_text(&saving, "save", "/", "save: cannot read ./file: Input/output error\n");
    assert_true(image_in_place(&image));
    assert_int_equal(image_report(&image).status, -EIO);

    fixture_delete(&fixture, "file", file);
    job_fixture_expect_text(&saving, "save", "/", "");
    assert_int_equal(image_report(&image).saves, 2);
    jobs_destroy(saving.jobs);
    image_destroy(&image);
    image_lock_release(&lock);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(directory), 0);
}

/* Pools and elastic volumes */

#define ARENA_BYTES (256 * KIB)

static int set_up_elastic_pool(void **state)
{
    (void)state;
    fixture_open_shaped(&fixture, 8 * MIB, ARENA_BYTES, (struct store_features){0},
                        (struct fixture_shape){.pool = true, .elastic = true});
    return await_kernels();
}

/* Does now what the maintenance thread would do in a second. */
static void shrink(void)
{
    struct store *store = fs_store(fixture.fs);
    store_lock_reclaim(store);
    while (arenas_shrink(store))
        continue;
    store_unlock_reclaim(store);
}

/* Grows on both cards, crosses between them, and moves chunks to give an arena back. */
static void elastic_workload(uint64_t seed)
{
    static struct tracked first, second;
    static char filler[MIB];
    struct inode *gone = fixture_file(&fixture, "gone");
    first = (struct tracked){.inode = fixture_file(&fixture, "first")};
    second = (struct tracked){.inode = fixture_file(&fixture, "second")};
    for (uint64_t at = 0; at < FILE_BYTES; at += FILE_BYTES / 2) {
        tracked_write(&first, &seed, at, FILE_BYTES / 2);
        struct fs_write write = {.offset = at * 4, .data = filler, .length = 2 * FILE_BYTES};
        while (fs_write(fixture.fs, gone, &write, NULL) == -EIO)
            errors_seen++;
    }
    /* To each stripe of `gone` and back. */
    for (uint64_t at = 1; at < 2 * FILE_BYTES; at += FILE_BYTES) {
        while (fs_copy(fixture.fs, gone, at, first.inode, 0, FILE_BYTES, NULL) == -EIO)
            errors_seen++;
        while (fs_copy(fixture.fs, second.inode, 0, gone, at, FILE_BYTES, NULL) == -EIO)
            errors_seen++;
    }
    memcpy(second.bytes, first.bytes, FILE_BYTES);
    fixture_delete(&fixture, "gone", gone);
    shrink();
    verify(&first);
    verify(&second);
    fixture_delete(&fixture, "first", first.inode);
    fixture_delete(&fixture, "second", second.inode);
}

static void fail_each_command_of_an_elastic_pool(void **state)
{
    (void)state;
    int faults = 0;
    for (int64_t left = 0; !left; faults++) {
        errors_seen = 0;
        panel->countdown = faults + 1;
        elastic_workload((uint64_t)faults);
        left = atomic_exchange(&panel->countdown, 0);
        fixture_check(&fixture);
        shrink();
        assert_int_equal(device_capacity(fixture.device), 0);
    }
    assert_int_equal(errors_seen, 0);
    assert_true(faults > 40);
}

static void a_move_spreads_no_damage(void **state)
{
    (void)state;
    static char data[2 * PAGE], back[PAGE];
    fixture_fill(&(uint64_t){1}, data, sizeof data);
    /* The write is still queued when the move is, so nothing can know yet that it will fail. */
    struct device_wait wait = {0};
    device_upload(fixture.device, 0, data, sizeof data, &wait);
    assert_int_equal(device_wait(fixture.device, &wait), 0);
    panel->countdown = 1;
    device_write(fixture.device, PAGE, data, 1, NULL);
    device_copy_tracked(fixture.device, CHUNK_BYTES, 0, CHUNK_BYTES, &wait);
    device_read(fixture.device, CHUNK_BYTES, back, PAGE, &wait);
    assert_int_equal(device_wait(fixture.device, &wait), 0);
    assert_memory_equal(back, data, PAGE);
    assert_true(device_poisoned(fixture.device, CHUNK_BYTES + PAGE, 1));
    assert_false(device_poisoned(fixture.device, CHUNK_BYTES + PAGE + 1, PAGE));
}

static void deleted_damage_keeps_no_arena(void **state)
{
    (void)state;
    static char data[ARENA_BYTES / 2];
    struct inode *kept = fixture_file(&fixture, "kept"), *gone = fixture_file(&fixture, "gone");
    for (uint64_t at = 0; at < 8 * sizeof data; at += sizeof data) {
        fixture_write(&fixture, kept, at, data, sizeof data);
        fixture_write(&fixture, gone, at, data, sizeof data);
    }
    for (uint64_t at = 0; at < 8 * sizeof data; at += sizeof data) {
        device_drain(fixture.device);
        struct fs_write write = {.offset = at, .data = data, .length = 1};
        panel->countdown = 1;
        while (fs_write(fixture.fs, gone, &write, NULL) == -EIO)
            continue;
    }
    assert_int_equal(fs_sync(fixture.fs, gone), -EIO);
    fixture_delete(&fixture, "gone", gone);
    shrink();
    assert_in_range(device_capacity(fixture.device), 4 * ARENA_BYTES, 5 * ARENA_BYTES);
    assert_int_equal(fs_sync(fixture.fs, kept), 0);
}

static void a_full_card_costs_the_others_little(void **state)
{
    (void)state;
    fixture_open_shaped(&fixture, 256 * MIB, 0, (struct store_features){0},
                        (struct fixture_shape){.pool = true, .elastic = true});
    struct store *store = fs_store(fixture.fs);
    assert_true(arenas_grow(store, 1));
    panel->full_context = panel->last_context;
    shrink();
    panel->fired = 0;
    struct store_file file = {0};
    assert_int_equal(store_reserve(store, &file, 0, 32 * MIB), 0);
    panel->full_context = 0;
    unsigned extents = 0;
    struct store_iter iter;
    struct store_chunk chunk;
    store_iter_init(&iter, store, &file, 0);
    for (uint64_t end = UINT64_MAX; store_iter_next(&iter, &chunk);
         end = chunk.address + CHUNK_BYTES)
        extents += chunk.address != end;
    store_file_release(store, &file);
    assert_in_range(extents, 1, 8);
    assert_in_range(panel->fired, 1, 100);
}

int main(void)
{
    fixture_allow_pools();
    panel->layer = FAULT_COMMAND;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_failed_write_poisons_its_range_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(fail_each_command_in_turn, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_archive_is_right_or_absent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_lost_range_fails_a_save_and_names_its_file, set_up,
                                        tear_down),
        {"fail_each_command_of_reduction", fail_each_command_in_turn, set_up, tear_down, &fixture},
        cmocka_unit_test_setup_teardown(fail_each_command_of_an_elastic_pool, set_up_elastic_pool,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_move_spreads_no_damage, set_up, tear_down),
        cmocka_unit_test_setup_teardown(deleted_damage_keeps_no_arena, set_up_elastic_pool,
                                        tear_down),
        cmocka_unit_test_teardown(a_full_card_costs_the_others_little, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
