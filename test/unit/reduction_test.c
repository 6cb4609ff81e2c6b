/* Compression, deduplication and compaction, below the mount. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "fixture.h"
#include "fs/internal.h"
#include "store/reduction.h"

#define CHUNK ((uint64_t)CHUNK_BYTES)

static struct fixture fixture;
static uint64_t seed;
static char data[2 * MIB], back[2 * MIB];

static const struct store_features COMPRESS = {.compress = true}, DEDUP = {.dedup = true},
                                   BOTH = {.compress = true, .dedup = true};

static int tear_down(void **state)
{
    (void)state;
    fixture_close(&fixture);
    return 0;
}

static struct store_usage usage(void)
{
    return fs_usage(fixture.fs).store;
}

static void settle(struct inode *file)
{
    assert_int_equal(fs_sync(fixture.fs, file), 0);
}

static struct inode *settled_file(const char *name, const char *bytes, size_t length)
{
    struct inode *file = fixture_file(&fixture, name);
    fixture_write(&fixture, file, 0, bytes, length);
    settle(file);
    return file;
}

static void expect(struct inode *file, const char *bytes, size_t length)
{
    assert_int_equal(fixture_read(&fixture, file, NULL, 0, back, sizeof back), length);
    assert_memory_equal(back, bytes, length);
}

static struct store_chunk chunk_of(struct inode *file, uint64_t index)
{
    struct store_iter iter;
    struct store_chunk chunk;
    store_iter_init(&iter, fs_store(fixture.fs), &file->file, index);
    store_forbid_moves(iter.store);
    assert_true(store_iter_next(&iter, &chunk));
    store_allow_moves(iter.store);
    return chunk;
}

static ssize_t try_write(struct inode *file, uint64_t offset, const char *bytes, size_t length)
{
    return fs_write(fixture.fs, file,
                    &(struct fs_write){offset, bytes, length, NULL, .from_mapping = false}, NULL);
}

/* With random chunks, until ENOSPC. Returns how many bytes. */
static uint64_t fill_volume(struct inode *file)
{
    static char chunk[CHUNK_BYTES];
    for (uint64_t size = 0;; size += CHUNK) {
        fixture_fill(&seed, chunk, CHUNK);
        ssize_t written = try_write(file, size, chunk, CHUNK);
        if (written == CHUNK)
            continue;
        assert_int_equal(written, -ENOSPC);
        return size;
    }
}

static void equal_fingerprints_alone_never_share(void **state)
{
    (void)state;
    struct store_features features = BOTH;
    features.ignored_fingerprint_bits = UINT64_MAX;
    fixture_open_with(&fixture, 8 * MIB, 0, features);
    /* All fingerprints collide. Each later chunk differs by one byte from the compressed first. */
    const size_t places[] = {0, 1, 15, 16, 4095, 40000, CHUNK - 1};
    fixture_fill_text(&seed, data, CHUNK);
    settled_file("first", data, CHUNK);
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        memcpy(data + (i + 1) * CHUNK, data, CHUNK);
        data[(i + 1) * CHUNK + places[i]] ^= 1;
    }
    struct inode *others = settled_file("others", data + CHUNK, ARRAY_LEN(places) * CHUNK);
    assert_int_equal(usage().savings.dedup, 0);
    expect(others, data + CHUNK, ARRAY_LEN(places) * CHUNK);
    settled_file("same", data, CHUNK);
    assert_int_equal(usage().savings.dedup, CHUNK);
}

static void the_last_duplicate_is_written_in_place(void **state)
{
    (void)state;
    fixture_open_with(&fixture, MIB, 0, DEDUP);
    fixture_fill(&seed, data, CHUNK);
    struct inode *first = settled_file("first", data, CHUNK);
    struct inode *second = settled_file("second", data, CHUNK);
    assert_true(chunk_of(first, 0).shared && chunk_of(second, 0).shared);
    assert_int_equal(fill_volume(fixture_file(&fixture, "filler")), MIB - CHUNK);
    assert_int_equal(try_write(second, 5, "x", 1), -ENOSPC);
    expect(second, data, CHUNK);

    fixture_delete(&fixture, "first", first);
    assert_false(chunk_of(second, 0).shared);
    assert_int_equal(usage().savings.dedup, 0);
    data[5] = (char)~data[5];
    assert_int_equal(try_write(second, 5, data + 5, 1), 1);
    expect(second, data, CHUNK);
}

static void a_chunk_must_shrink_by_an_eighth(void **state)
{
    (void)state;
    fixture_open_with(&fixture, 4 * MIB, 0, COMPRESS);
    fixture_fill(&seed, data, 2 * CHUNK);
    memset(data, 'a', CHUNK / 8 - 200);
    memset(data + CHUNK, 'a', CHUNK / 8 + 1500);
    struct inode *file = settled_file("file", data, 2 * CHUNK);
    assert_int_equal(chunk_of(file, 0).kind, STORE_RAW);
    assert_int_equal(chunk_of(file, 1).kind, STORE_LZ4);
    uint64_t launches = device_stats(fixture.device).kernel_launches;
    settle(file);
    fill_volume(fixture_file(&fixture, "filler"));
    assert_true(device_stats(fixture.device).kernel_launches > launches);
    launches = device_stats(fixture.device).kernel_launches;
    assert_int_equal(try_write(file, 9 * CHUNK, data, CHUNK), -ENOSPC);
    assert_int_equal(device_stats(fixture.device).kernel_launches, launches);
}

static void a_hot_chunk_waits_until_its_room_is_needed(void **state)
{
    (void)state;
    fixture_open_with(&fixture, MIB, 0, COMPRESS);
    fixture_fill_text(&seed, data, 8 * CHUNK);
    struct inode *file = settled_file("file", data, 8 * CHUNK);
    for (int round = 0; round < 2; round++) {
        for (uint64_t i = 0; i < 8; i++)
            fixture_write(&fixture, file, i * CHUNK, data + i * CHUNK, 100);
        settle(file);
        assert_int_equal(chunk_of(file, 7).kind, round ? STORE_RAW : STORE_LZ4);
    }
    assert_true(fill_volume(fixture_file(&fixture, "filler")) > 8 * CHUNK);
    assert_int_equal(chunk_of(file, 7).kind, STORE_LZ4);
    expect(file, data, 8 * CHUNK);
}

static void holes_are_punched_with_one_chunk_free(void **state)
{
    (void)state;
    fixture_open_with(&fixture, MIB, 0, COMPRESS);
    memset(data, 'a', 3 * CHUNK);
    struct inode *file = settled_file("file", data, 3 * CHUNK);
    struct inode *spare = fixture_file(&fixture, "spare");
    assert_int_equal(fs_fallocate(fixture.fs, spare, 0, 0, CHUNK, NULL, NULL), 0);
    fill_volume(fixture_file(&fixture, "filler"));
    fixture_delete(&fixture, "spare", spare);
    int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    struct fs *fs = fixture.fs;
    assert_int_equal(fs_fallocate(fs, file, punch, 100, 100, NULL, NULL), 0);
    assert_int_equal(fs_fallocate(fs, file, punch, CHUNK + 100, CHUNK, NULL, NULL), 0);
    memset(data + 100, 0, 100);
    memset(data + CHUNK + 100, 0, CHUNK);
    expect(file, data, 3 * CHUNK);
}

/* Fills a volume with files of that size, deletes every other, and wins the space back. */
static void churn(struct store_features features, size_t size, uint64_t volume)
{
    enum {
        MOST = 4096
    };
    static struct inode *files[MOST];
    char name[24];
    size_t count = 0;
    fixture_open_with(&fixture, volume, 256 * KIB, features);
    for (;; count++) {
        assert_true(count < MOST);
        snprintf(name, sizeof name, "%zu", count);
        files[count] = fixture_file(&fixture, name);
        fixture_fill_text(&(uint64_t){count << 32}, data, size);
        if (try_write(files[count], 0, data, size) != (ssize_t)size)
            break;
    }
    assert_true(count * size >= (features.compress ? volume * 3 / 2 : volume));
    for (size_t i = 0; i < count; i += 2) {
        snprintf(name, sizeof name, "%zu", i);
        fixture_delete(&fixture, name, files[i]);
    }
    uint64_t free_bytes = volume - usage().used_bytes;
    assert_true(free_bytes > volume / 3);
    assert_true(fill_volume(fixture_file(&fixture, "filler")) + 2 * CHUNK > free_bytes);
    for (size_t i = 1; i < count; i += 2) {
        fixture_fill_text(&(uint64_t){i << 32}, data, size);
        expect(files[i], data, size);
    }
}

static void cells_are_compacted(void **state)
{
    (void)state;
    churn((struct store_features){0}, 2048, 4 * MIB);
}

static void small_blobs_are_compacted(void **state)
{
    (void)state;
    churn(COMPRESS, 8192, MIB);
}

static void blobs_across_pages_are_compacted(void **state)
{
    (void)state;
    churn(COMPRESS, CHUNK, 6 * MIB);
}

/* Every other file is random and stays in its cell, so compressing frees no page of cells. */
static void cells_compress_among_others_on_a_full_volume(void **state)
{
    (void)state;
    enum {
        SIZE = 8192,
        MOST = 2 * MIB / SIZE
    };
    struct inode *files[MOST];
    fixture_open_with(&fixture, MIB, 0, COMPRESS);
    settled_file("ready", memset(data, 0, SIZE), SIZE);
    size_t count = 0;
    for (;; count++) {
        char name[24];
        assert_true(count < MOST);
        snprintf(name, sizeof name, "%zu", count);
        files[count] = fixture_file(&fixture, name);
        char *bytes = data + count * SIZE;
        (count % 2 ? fixture_fill : fixture_fill_text)(&seed, bytes, SIZE);
        if (try_write(files[count], 0, bytes, SIZE) != SIZE)
            break;
    }
    assert_in_range(count * SIZE, MIB * 5 / 4, 2 * MIB);
    for (size_t i = 0; i < count; i++)
        expect(files[i], data + i * SIZE, SIZE);
}

static void a_reservation_that_cannot_fit_decompresses_nothing(void **state)
{
    (void)state;
    fixture_open_with(&fixture, MIB, 0, BOTH);
    fixture_fill_text(&seed, data, 12 * CHUNK);
    memcpy(data + 12 * CHUNK, data, 4 * CHUNK);
    struct inode *file = settled_file("file", data, MIB);
    struct inode *other = settled_file("other", "x", 1);
    uint64_t used = usage().used_bytes;
    assert_int_equal(fs_fallocate(fixture.fs, file, 0, 0, MIB, NULL, NULL), -ENOSPC);
    assert_int_equal(usage().used_bytes, used);
    fixture_delete(&fixture, "other", other);
    assert_int_equal(fs_fallocate(fixture.fs, file, 0, 0, 15 * CHUNK - 1, NULL, NULL), 0);
    expect(file, data, MIB);
}

static void *sync_file(void *file)
{
    return fs_sync(fixture.fs, file) ? NULL : file;
}

static void a_sync_with_nothing_to_settle_needs_no_turn(void **state)
{
    (void)state;
    fixture_open_with(&fixture, MIB, 0, BOTH);
    struct inode *database = fixture_file(&fixture, "database");
    assert_int_equal(fs_fallocate(fixture.fs, database, 0, 0, CHUNK, NULL, NULL), 0);
    struct store *store = fs_store(fixture.fs);
    fixture_write(&fixture, database, 0, "x", 1);
    fixture_write(&fixture, fixture_file(&fixture, "other"), 0, "x", 1);
    pthread_mutex_lock(&store->turn);
    pthread_t thread;
    void *synced = NULL;
    assert_int_equal(pthread_create(&thread, NULL, sync_file, database), 0);
    int late = pthread_timedjoin_np(thread, &synced, &(struct timespec){time(NULL) + 10, 0});
    pthread_mutex_unlock(&store->turn);
    if (late)
        pthread_join(thread, NULL);
    assert_ptr_equal(synced, database);
}

#define EXPECT_PROBLEM(value, words) FIXTURE_EXPECT_PROBLEM(&fixture, value, 1, words)

static void the_check_finds_damage_to_reduction(void **state)
{
    (void)state;
    fixture_open_with(&fixture, 4 * MIB, 0, BOTH);
    struct store *store = fs_store(fixture.fs);
    fixture_fill_text(&seed, data, 2 * CHUNK);
    struct inode *file = settled_file("file", data, 2 * CHUNK);
    settled_file("duplicate", data, 2 * CHUNK);
    uint32_t handle = map_get(&file->file.map, 0).placement;
    EXPECT_PROBLEM(detail_of(store, handle)->duplicates, "duplicates but counts");
    EXPECT_PROBLEM(detail_of(store, handle)->length, "duplicate of no such");
    EXPECT_PROBLEM(placement_of(store, handle)->address, "overlaps or is out of order");
    EXPECT_PROBLEM(store->allocs[0].blob_bytes[chunk_of(file, 0).address / CHUNK], "miscounts");
    EXPECT_PROBLEM(store->allocs[0].blob_pages, "the log of blobs");
    EXPECT_PROBLEM(store->reduction->unsettled_bytes, "the backlog");
    EXPECT_PROBLEM(store->reduction->savings.dedup, "the savings");
}

int main(void)
{
#define TEST(function) cmocka_unit_test_teardown(function, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(equal_fingerprints_alone_never_share),
        TEST(the_last_duplicate_is_written_in_place),
        TEST(a_chunk_must_shrink_by_an_eighth),
        TEST(a_hot_chunk_waits_until_its_room_is_needed),
        TEST(holes_are_punched_with_one_chunk_free),
        TEST(cells_are_compacted),
        TEST(small_blobs_are_compacted),
        TEST(blobs_across_pages_are_compacted),
        TEST(cells_compress_among_others_on_a_full_volume),
        TEST(a_reservation_that_cannot_fit_decompresses_nothing),
        TEST(a_sync_with_nothing_to_settle_needs_no_turn),
        TEST(the_check_finds_damage_to_reduction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
