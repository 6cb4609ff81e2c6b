/* The hash job against references, for every algorithm and on both of the serial ones' paths. */
#include <stdio.h>
#include <stdlib.h>

#include "hash_reference.h"
#include "job_fixture.h"
#include "tools/hash/options.h"

static uint8_t data[20 * MIB];

static void fill_data(uint64_t seed)
{
    fixture_fill(&seed, data, sizeof data);
}

/* The files' names are their lengths. */
static void check_algorithm(struct job_fixture *fixture, enum hash_algorithm algorithm,
                            size_t shortest, size_t longest)
{
    struct buf names = {0}, expected = {0};
    for (size_t length = shortest; length <= longest; length++) {
        buf_printf(&names, " %zu", length);
        reference_digest(&expected, algorithm, data, length);
        buf_printf(&expected, "  %zu\n", length);
    }
    static const char *const places[] = {"host", "device"};
    bool both = algorithm >= HASH_SHA256 && !(HASH_BIT(algorithm) & HASH_HOST_ONLY);
    for (size_t i = 0; i < (both ? ARRAY_LEN(places) : 1); i++) {
        struct buf line = {0};
        buf_printf(&line, "--untagged -a %s --run-on %s%s", hash_algorithm_name(algorithm),
                   places[i], buf_string(&names));
        job_fixture_expect_text(fixture, "hash", line.data, buf_string(&expected));
        buf_free(&line);
    }
    buf_free(&names);
    buf_free(&expected);
}

/* Hashes files of all lengths from `shortest` to `longest`, in one job for each algorithm. */
static void check_lengths(struct job_fixture *fixture, size_t shortest, size_t longest)
{
    char name[24];
    for (size_t length = shortest; length <= longest; length++) {
        snprintf(name, sizeof name, "%zu", length);
        job_fixture_put(fixture, name, data, length);
    }
    for (enum hash_algorithm algorithm = 0; algorithm < HASH_ALGORITHM_COUNT; algorithm++)
        check_algorithm(fixture, algorithm, shortest, longest);
    for (size_t length = shortest; length <= longest; length++) {
        snprintf(name, sizeof name, "%zu", length);
        job_fixture_remove(fixture, name);
    }
}

/* These hold the references themselves to the values that their authors publish. */
static void published_digests(void **state)
{
    job_fixture_put(*state, "digits", "123456789", 9);
    job_fixture_put(*state, "a", "a", 1);
    job_fixture_put(*state, "empty", "", 0);
    job_fixture_expect_text(*state, "hash", "-a crc32 digits", "cbf43926  digits\n");
    job_fixture_expect_text(*state, "hash", "-a CRC32C digits", "e3069283  digits\n");
    job_fixture_expect_text(*state, "hash", "-a fnv1a64 a", "af63dc4c8601ec8c  a\n");
    job_fixture_expect_text(
        *state, "hash", "-a blake3 empty",
        "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262  empty\n");
    job_fixture_remove(*state, "digits");
    job_fixture_remove(*state, "a");
    job_fixture_remove(*state, "empty");
}

static void every_length_of_the_first_blocks(void **state)
{
    fill_data(1);
    check_lengths(*state, 0, 4 * KIB + 70);
}

static void every_count_of_leaves_and_rows(void **state)
{
    fill_data(4);
    for (size_t border = 5 * KIB; border < CHUNK_BYTES + 4 * KIB; border += KIB)
        check_lengths(*state, border - 1, border + 1);
}

/* The serial kernels take at most four chunks of a file at a time. */
static void every_length_around_chunk_borders(void **state)
{
    fill_data(2);
    for (size_t border = CHUNK_BYTES; border <= 2 * (size_t)CHUNK_BYTES; border += CHUNK_BYTES)
        check_lengths(*state, border - 66, border + 66);
    for (size_t border = 3 * CHUNK_BYTES; border <= 9 * (size_t)CHUNK_BYTES; border += CHUNK_BYTES)
        check_lengths(*state, border - 1, border + 1);
}

/* The host reads 8 MiB in a turn. */
static void files_over_many_slabs(void **state)
{
    fill_data(3);
    check_lengths(*state, 8 * MIB - 1, 8 * MIB + 1);
}

static void files_with_holes(void **state)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        uint64_t random = seed;
        fill_data(seed);
        for (int i = 0; i < 30; i++)
            memset(data + fixture_random(&random) % (5 * MIB), 0,
                   fixture_random(&random) % (256 * KIB));
        size_t length = fixture_random(&random) % (5 * MIB);
        check_lengths(*state, length, length);
    }
    memset(data, 0, sizeof data);
    check_lengths(*state, 239, 242);
    check_lengths(*state, 3 * CHUNK_BYTES - 1, 3 * CHUNK_BYTES + 1);
    data[MIB] = data[19 * MIB] = 1;
    check_lengths(*state, sizeof data, sizeof data);
}

static size_t count_in_answer(struct job_fixture *fixture, const char *line, const char *wanted)
{
    struct job *job;
    job_fixture_start(fixture, "hash", line, &job);
    struct buf answer = job_fixture_answer(job);
    size_t count = 0;
    for (const char *at = buf_string(&answer); (at = strstr(at, wanted)); at++)
        count++;
    buf_free(&answer);
    return count;
}

#define FILES 17000 /* more than are in flight at once, and than a window has parts */

/* Three are large. */
static size_t mixed_length(size_t index)
{
    return index % 6000 == 1 ? MIB + index : index % 300;
}

static void many_small_files_go_to_the_device_and_large_ones_to_the_host(void **state)
{
    struct buf sha = {0}, xxh = {0};
    char name[24];
    fill_data(5);
    for (size_t i = FILES; i--;) { /* a listing starts with the newest */
        snprintf(name, sizeof name, "%zu", i);
        job_fixture_put(*state, name, data + i, mixed_length(i));
    }
    for (size_t i = 0; i < FILES; i++) {
        reference_digest(&sha, HASH_SHA256, data + i, mixed_length(i));
        buf_printf(&sha, "  ./%zu\n", i);
        reference_digest(&xxh, HASH_XXH3, data + i, mixed_length(i));
        buf_printf(&xxh, "  ./%zu\n", i);
    }
    job_fixture_expect_text(*state, "hash", "-ra sha256 .", buf_string(&sha));
    job_fixture_expect_text(*state, "hash", "--untagged -r .", buf_string(&xxh));
    bool on_host = getenv("VRAMFS_TEST_ON_HOST");
    assert_int_equal(count_in_answer(*state, "--json -ra sha256 .", "\"host\""),
                     on_host ? 1 + FILES : 3);
    assert_int_equal(count_in_answer(*state, "--json -a sha256 1 2", "\"host\""), 1 + 2);
    assert_int_equal(count_in_answer(*state, "--json -a md5 --run-on device 2", "\"host\""),
                     on_host ? 1 + 1 : 0);
    for (size_t i = 0; i < FILES; i++) {
        snprintf(name, sizeof name, "%zu", i);
        job_fixture_remove(*state, name);
    }
    buf_free(&sha);
    buf_free(&xxh);
}

static void names_errors_and_json(void **state)
{
    job_fixture_put(*state, "a\nb\\", "", 0);
    job_fixture_expect_text(*state, "hash", "-r .", "\\XXH3 (./a\\nb\\\\) = 2d06800538d394c2\n");
    job_fixture_remove(*state, "a\nb\\");
    static const char *const lines[] = {"gone /", "-a blake3 gone /", "-a md5 gone /",
                                        "-a md5 --run-on device gone /"};
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        job_fixture_expect_text(*state, "hash", lines[i],
                                "hash: gone: No such file or directory\nhash: /: Is a directory\n");
    job_fixture_expect_text(*state, "hash", "--json -a md4 x",
                            "{\"operation\": \"hash\", \"error\": \"unknown algorithm 'md4'; "
                            "choose from: xxh3 xxh128 blake3 crc32 crc32c xxh64 xxh32 sha256 "
                            "sha512 sha1 md5 fnv1a64\", \"exit_status\": 2}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(published_digests),
        cmocka_unit_test(every_length_of_the_first_blocks),
        cmocka_unit_test(every_count_of_leaves_and_rows),
        cmocka_unit_test(every_length_around_chunk_borders),
        cmocka_unit_test(files_over_many_slabs),
        cmocka_unit_test(files_with_holes),
        cmocka_unit_test(many_small_files_go_to_the_device_and_large_ones_to_the_host),
        cmocka_unit_test(names_errors_and_json),
    };
    return cmocka_run_group_tests(tests, job_fixture_open, job_fixture_close);
}
