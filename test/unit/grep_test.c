/* The grep job against a plain reference, and the limits that all jobs share. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "grep/grep_abi.h"
#include "job_fixture.h"

#define MAX_PATTERNS 40

struct query {
    const char *flags; /* some of "vacnb" */
    const char *patterns[MAX_PATTERNS + 1];
};

static char text[6 * MIB];

static bool has_flag(const struct query *query, char flag)
{
    return strchr(query->flags, flag);
}

static bool selects(const struct query *query, const char *line, size_t length)
{
    bool found = false;
    for (const char *const *pattern = query->patterns; *pattern && !found; pattern++)
        found = !**pattern || memmem(line, length, *pattern, strlen(*pattern));
    return found != has_flag(query, 'v');
}

static void reference(const struct query *query, const char *name, size_t length, struct buf *out)
{
    bool binary = !has_flag(query, 'a') && memchr(text, 0, length);
    size_t count = 0;
    for (size_t start = 0, number = 1, end = 0; start < length; start = ++end, number++) {
        while (end < length && text[end] != '\n' && (text[end] || !binary))
            end++;
        if (!selects(query, text + start, end - start))
            continue;
        count++;
        if (binary || has_flag(query, 'c'))
            continue;
        buf_printf(out, "%s:", name);
        if (has_flag(query, 'n'))
            buf_printf(out, "%zu:", number);
        if (has_flag(query, 'b'))
            buf_printf(out, "%zu:", start);
        buf_add(out, text + start, end - start);
        buf_add_char(out, '\n');
    }
    if (has_flag(query, 'c'))
        buf_printf(out, "%s:%zu\n", name, count);
    else if (binary && count)
        buf_printf(out, "grep: %s: binary file matches\n", name);
}

/* Searches files that hold the first `shortest` to `longest` bytes of the text, in one job. */
static void check_lengths(struct job_fixture *fixture, const struct query *query, size_t shortest,
                          size_t longest)
{
    struct buf line = {0}, expected = {0};
    char name[24];
    buf_printf(&line, "-HF%s", query->flags);
    for (const char *const *pattern = query->patterns; *pattern; pattern++)
        buf_printf(&line, " -e '%s'", *pattern);
    for (size_t length = shortest; length <= longest; length++) {
        snprintf(name, sizeof name, "%zu", length);
        job_fixture_put(fixture, name, text, length);
        buf_printf(&line, " %s", name);
        reference(query, name, length, &expected);
    }
    job_fixture_expect(fixture, "grep", line.data, buf_string(&expected), expected.length);
    for (size_t length = shortest; length <= longest; length++) {
        snprintf(name, sizeof name, "%zu", length);
        job_fixture_remove(fixture, name);
    }
    buf_free(&line);
    buf_free(&expected);
}

static void check_all_ways(struct job_fixture *fixture, const char *pattern, size_t shortest,
                           size_t longest)
{
    static const char *const ways[] = {"c", "nb", "vc", "vn", "an"};
    for (size_t i = 0; i < ARRAY_LEN(ways); i++)
        check_lengths(fixture, &(struct query){ways[i], {pattern}}, shortest, longest);
}

static void fill_text(uint64_t *random, size_t length, uint64_t mean_line)
{
    for (size_t i = 0; i < length; i++) {
        uint64_t value = fixture_random(random);
        text[i] = (char)(value % mean_line ? "abc\xe9"[value >> 62] : '\n');
    }
}

static void put_word(size_t at, const char *word)
{
    for (; *word; word++)
        text[at++] = *word;
}

static void every_length_around_borders(void **state)
{
    uint64_t random = 1;
    fill_text(&random, 3 * (size_t)CHUNK_BYTES, 9);
    check_all_ways(*state, "ab", 0, 140);
    check_all_ways(*state, "ab", GREP_RANGE_BYTES - 70, GREP_RANGE_BYTES + 70);
    check_all_ways(*state, "abc", CHUNK_BYTES - 20, CHUNK_BYTES + 20);
}

static void matches_across_every_border(void **state)
{
    const size_t length = 5 * MIB;
    for (size_t shift = 0; shift <= 7; shift++) {
        memset(text, '.', length);
        for (size_t border = CHUNK_BYTES; border < length; border += CHUNK_BYTES) {
            put_word(border - shift, "needle\n");
            put_word(border + GREP_RANGE_BYTES - shift, "needle\n");
        }
        check_lengths(*state, &(struct query){"nb", {"needle"}}, length, length);
    }
}

static void lines_longer_than_a_window(void **state)
{
    const size_t length = 5 * MIB + 3;
    const size_t places[] = {0, CHUNK_BYTES - 3, 3 * MIB, length - 6};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        memset(text, 'n', length);
        put_word(places[i], "needle");
        check_all_ways(*state, "needle", length, length);
        text[4 * MIB - 1] = '\n';
        check_all_ways(*state, "needle", length, length);
    }
}

/* The kernel's guess at the state in a long line looks back less far than this pattern is long. */
static void a_pattern_longer_than_the_guess(void **state)
{
    static char pattern[5001];
    memset(pattern, 'a', sizeof pattern - 1);
    pattern[sizeof pattern - 2] = 'b';
    memset(text, 'a', MIB);
    check_all_ways(*state, pattern, MIB, MIB);
    text[9 * CHUNK_BYTES + 5] = 'b';
    check_all_ways(*state, pattern, MIB, MIB);
}

static void nothing_but_line_ends(void **state)
{
    memset(text, '\n', 300000);
    check_all_ways(*state, "x", 300000, 300000);
    check_lengths(*state, &(struct query){"n", {""}}, 300000, 300000);
}

static void a_late_nul_makes_the_whole_file_binary(void **state)
{
    uint64_t random = 2;
    fill_text(&random, 5 * MIB, 50);
    text[5 * MIB - 1] = 0;
    check_all_ways(*state, "abcabc", 5 * MIB - 1, 5 * MIB);
}

static void check_random(struct job_fixture *fixture, uint64_t random)
{
    static const uint64_t line_lengths[] = {3, 40, 900, 30000, 400000};
    static const char *const ways[] = {"", "c", "n", "vb", "vc", "anb", "ac", "avn"};
    size_t length = fixture_random(&random) % (fixture_random(&random) % 4 ? 300000 : 4 * MIB);
    fill_text(&random, length, line_lengths[fixture_random(&random) % ARRAY_LEN(line_lengths)]);
    for (int holes = fixture_random(&random) % 3 ? 0 : 3; holes > 0; holes--)
        memset(text + fixture_random(&random) % (length + 1), 0, fixture_random(&random) % 200000);

    char patterns[MAX_PATTERNS][16] = {0};
    struct query query = {.flags = ways[fixture_random(&random) % ARRAY_LEN(ways)]};
    size_t count = 1 + fixture_random(&random) % (fixture_random(&random) % 2 ? 2 : MAX_PATTERNS);
    size_t shortest = 1 + fixture_random(&random) % 10;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = shortest + fixture_random(&random) % 5; at-- > 0;)
            patterns[i][at] = "abc\xe9"[fixture_random(&random) % 4];
        query.patterns[i] = patterns[i];
    }
    check_lengths(fixture, &query, length, length + 1);
}

static void random_texts_and_patterns(void **state)
{
    for (uint64_t seed = 0; seed < 150; seed++)
        check_random(*state, seed);
}

static void names_and_messages(void **state)
{
    job_fixture_put(*state, "yes", "a.b\n", 4);
    job_fixture_put(*state, "no", "b\n", 2);
    job_fixture_expect_text(*state, "grep", "a yes", "a.b\n");
    job_fixture_expect_text(*state, "grep", "-r a", "yes:a.b\n");
    job_fixture_expect_text(*state, "grep", "-ch a yes no", "1\n0\n");
    job_fixture_expect_text(*state, "grep", "-cl a yes no", "yes\n");
    job_fixture_expect_text(*state, "grep", "-sL a yes gone no", "no\n");
    job_fixture_expect_text(*state, "grep", "-q a yes gone", "");
    job_fixture_expect_text(*state, "grep", "a ../x",
                            "grep: ../x: the path leads out of the mount\n");

    struct job *job;
    assert_int_equal(job_fixture_start(*state, "grep", "a[b yes", &job), -EINVAL);
    job_close(job);
    assert_int_equal(job_fixture_start(*state, "grep", "a gone", &job), -ENOENT);
    job_close(job);
    job_fixture_remove(*state, "yes");
    job_fixture_remove(*state, "no");
}

static void a_job_that_is_not_read_yields_its_room(void **state)
{
    struct job_fixture *fixture = *state;
    memset(text, 'x', sizeof text);
    job_fixture_put(fixture, "old", text, sizeof text);
    struct job *job;
    assert_int_equal(job_fixture_start(fixture, "grep", "--json x old", &job), 0);
    job_fixture_remove(fixture, "old");

    struct inode *inode = fixture_file(&fixture->base, "new");
    for (uint64_t offset = 0; offset < JOB_VOLUME_BYTES - MIB; offset += MIB)
        fixture_write(&fixture->base, inode, offset, text, MIB);
    struct buf answer = job_fixture_answer(job);
    assert_true(answer.length < 3 * PIPE_BYTES);
    assert_non_null(strstr(answer.data, "xx\"}]}], \"ran_on\""));
    assert_non_null(strstr(answer.data, "\"error\": \"volume full"));
    buf_free(&answer);
    fs_forget(fixture->base.fs, inode, 1);
    job_fixture_remove(fixture, "new");
}

static void too_many_jobs_are_refused(void **state)
{
    struct job *jobs[JOBS_PER_USER + 1];
    size_t count = 0;
    int status = 0;
    while (!status && count < ARRAY_LEN(jobs))
        status = job_fixture_start(*state, "grep", "-r x", &jobs[count++]);
    assert_int_equal(status, -EBUSY);
    struct buf answer = job_fixture_answer(jobs[--count]);
    assert_non_null(strstr(answer.data, "too many jobs"));
    buf_free(&answer);
    while (count)
        job_close(jobs[--count]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_length_around_borders),
        cmocka_unit_test(matches_across_every_border),
        cmocka_unit_test(lines_longer_than_a_window),
        cmocka_unit_test(a_pattern_longer_than_the_guess),
        cmocka_unit_test(nothing_but_line_ends),
        cmocka_unit_test(a_late_nul_makes_the_whole_file_binary),
        cmocka_unit_test(random_texts_and_patterns),
        cmocka_unit_test(names_and_messages),
        cmocka_unit_test(a_job_that_is_not_read_yields_its_room),
        cmocka_unit_test(too_many_jobs_are_refused),
    };
    return cmocka_run_group_tests(tests, job_fixture_open, job_fixture_close);
}
