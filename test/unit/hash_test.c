/* The hash job against xxHash itself. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "job_fixture.h"

static uint8_t data[6 * MIB];

static void fill_data(uint64_t seed)
{
    fixture_fill(&seed, data, sizeof data);
}

/* Hashes files of all lengths from `shortest` to `longest` in one job. */
static void check_lengths(struct job_fixture *fixture, size_t shortest, size_t longest)
{
    struct buf line = {0}, expected = {0};
    char name[24];
    for (size_t length = shortest; length <= longest; length++) {
        snprintf(name, sizeof name, "%zu", length);
        job_fixture_put(fixture, name, data, length);
        buf_printf(&line, "%s ", name);
        buf_printf(&expected, "%016" PRIx64 "  %s\n", XXH3_64bits(data, length), name);
    }
    job_fixture_expect_text(fixture, "hash", line.data, expected.data);
    for (size_t length = shortest; length <= longest; length++) {
        snprintf(name, sizeof name, "%zu", length);
        job_fixture_remove(fixture, name);
    }
    buf_free(&line);
    buf_free(&expected);
}

static void every_length_of_the_first_blocks(void **state)
{
    fill_data(1);
    check_lengths(*state, 0, 3 * XXH3_BLOCK_BYTES + 70);
}

static void every_length_around_chunk_borders(void **state)
{
    fill_data(2);
    for (size_t border = CHUNK_BYTES; border <= 2 * (size_t)CHUNK_BYTES; border += CHUNK_BYTES)
        check_lengths(*state, border - 66, border + 66);
    check_lengths(*state, CHUNK_BYTES + XXH3_BLOCK_BYTES - 2, CHUNK_BYTES + XXH3_BLOCK_BYTES + 2);
}

static void files_over_many_slabs(void **state)
{
    fill_data(3);
    check_lengths(*state, 5 * MIB - 1, 5 * MIB + 1);
}

static void files_with_holes(void **state)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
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
    check_lengths(*state, sizeof data, sizeof data);
}

static void names_errors_and_json(void **state)
{
    job_fixture_put(*state, "a\nb\\", "", 0);
    job_fixture_expect_text(*state, "hash", "-r .", "\\2d06800538d394c2  ./a\\nb\\\\\n");
    job_fixture_remove(*state, "a\nb\\");
    job_fixture_expect_text(*state, "hash", "gone /",
                            "hash: gone: No such file or directory\nhash: /: Is a directory\n");
    job_fixture_expect_text(*state, "hash", "--json -a md4 x",
                            "{\"operation\": \"hash\", \"error\": \"unknown algorithm 'md4'; "
                            "choose from: xxh3\", \"exit_status\": 2}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_length_of_the_first_blocks),
        cmocka_unit_test(every_length_around_chunk_borders),
        cmocka_unit_test(files_over_many_slabs),
        cmocka_unit_test(files_with_holes),
        cmocka_unit_test(names_errors_and_json),
    };
    return cmocka_run_group_tests(tests, job_fixture_open, job_fixture_close);
}
