/* What comparing small cases with GNU grep cannot show: sizes, limits, stopping and the helper. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "match_fixture.h"

#define MANY 100000

static uint64_t random_state = 1;

static struct matcher_spec spec_of(const char *patterns)
{
    return (struct matcher_spec){patterns, strlen(patterns), MATCH_EXTENDED, .line_end = '\n',
                                 .caller = &fixture_root};
}

static struct match_line line_of(const char *text)
{
    return (struct match_line){.text = text, .length = strlen(text)};
}

static const struct automaton *automaton_of(const struct matcher *matcher, bool expect_exact)
{
    bool exact;
    const struct automaton *automaton = matcher_automaton(matcher, &exact);
    assert_int_equal(exact, expect_exact);
    return automaton;
}

static bool passes(const struct automaton *automaton, const char *text)
{
    return automaton_selects(automaton, text, strlen(text), '\n');
}

static bool selects(struct matcher *matcher, const char *text)
{
    struct match_line line = line_of(text);
    struct buf spans = {0};
    assert_int_equal(matcher_examine(matcher, &line, 1, &spans, &error), 0);
    buf_free(&spans);
    return line.selected;
}

static void add_random(struct buf *text, const char *letters, size_t count)
{
    while (count--)
        buf_add_char(text, letters[fixture_random(&random_state) % strlen(letters)]);
}

static void everyday_patterns_get_the_small_table(void **state)
{
    static const char *const patterns[] = {"POST /api/[a-z]+/[0-9]+ status=5[0-9]{2}\n",
                                           "error|warning|fatal\n",
                                           "^GET .* 404$\n",
                                           "東京|大阪\n",
                                           "([0-9]{1,3}\\.){3}[0-9]{1,3}\n",
                                           "a.b\n"};
    (void)state;
    for (size_t i = 0; i < 2 * ARRAY_LEN(patterns); i++) {
        struct matcher_spec spec = spec_of(patterns[i / 2]);
        spec.utf8 = i % 2;
        struct matcher *matcher = build_matcher(spec);
        assert_int_equal(automaton_of(matcher, true)->class_count, 0);
        matcher_free(matcher);
    }
}

static void wide_patterns_are_bit_parallel(void **state)
{
    static const char *const patterns[] = {"[0-9]{3}.{20}500\n", "a.{30}b\n",
                                           "\\w{8}.{10,20}error\n", "\\bid.{25}[0-9]+\\b\n"};
    (void)state;
    for (size_t i = 0; i < 4 * ARRAY_LEN(patterns); i++) {
        struct matcher_spec spec = spec_of(patterns[i / 4]);
        spec.utf8 = i % 2;
        spec.syntax = i & 2 ? MATCH_PERL : MATCH_EXTENDED;
        struct matcher *matcher = build_matcher(spec);
        assert_true(automaton_of(matcher, true)->bit_parallel);
        matcher_free(matcher);
    }
}

static void a_nul_may_end_lines_too(void **state)
{
    (void)state;
    struct matcher_spec spec = spec_of("^b.*$\n");
    spec.nul_ends_lines = true;
    struct matcher *matcher = build_matcher(spec);
    assert_true(automaton_selects(automaton_of(matcher, true), "bc", 2, '\0'));
    assert_false(automaton_selects(automaton_of(matcher, true), "cb", 2, '\0'));
    matcher_free(matcher);
}

static void no_pattern_matches_nothing(void **state)
{
    (void)state;
    struct matcher *matcher = build_matcher(spec_of(""));
    assert_false(selects(matcher, "") || selects(matcher, "a"));
    matcher_free(matcher);
}

/* Each string ends in a digit and has no other, so one with that changed is in no set. */
static struct buf many_strings(size_t shortest, size_t longest)
{
    struct buf strings = {0};
    for (size_t i = 0; i < MANY; i++) {
        add_random(&strings, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
                   shortest - 1 + i % (longest - shortest + 1));
        buf_add_string(&strings, "1\n");
    }
    return strings;
}

static void many_strings_stay_exact(void **state)
{
    (void)state;
    struct buf strings = many_strings(10, 20);
    for (int mode = 0; mode < 3; mode++) {
        struct matcher_spec spec = spec_of(strings.data);
        spec.utf8 = true;
        spec.words = spec.ignore_case = mode == 1;
        spec.whole_lines = mode == 2;
        struct matcher *matcher = build_matcher(spec);
        const struct automaton *automaton = automaton_of(matcher, true);
        for (const char *at = strings.data; *at; at = strchr(at, '\n') + 1) {
            char line[64];
            int length = (int)strcspn(at, "\n");
            assert_true(automaton_selects(automaton, at, (size_t)length, '\n'));
            if (fixture_random(&random_state) % 16)
                continue;
            snprintf(line, sizeof line, "%.*s2", length - 1, at);
            assert_false(passes(automaton, line));
            snprintf(line, sizeof line, "%.7s、%.*s、", at, length, at);
            assert_int_equal(passes(automaton, line), mode != 2);
            snprintf(line, sizeof line, "%.7s%.*s", at, length, at);
            assert_int_equal(passes(automaton, line), mode == 0);
            snprintf(line, sizeof line, "%.*sé", length, at);
            assert_int_equal(passes(automaton, line), mode == 0);
            snprintf(line, sizeof line, "%c%.*s", *at ^ ('a' - 'A'), length - 1, at + 1);
            assert_int_equal(passes(automaton, line), mode == 1);
        }
        matcher_free(matcher);
    }
    buf_free(&strings);
}

static void too_many_strings_are_filtered_by_their_starts(void **state)
{
    (void)state;
    struct buf strings = many_strings(30, 30);
    struct matcher *matcher = build_matcher(spec_of(strings.data));
    const struct automaton *automaton = automaton_of(matcher, false);
    char *last = strings.data + strings.length - 31;
    last[30] = '\0';
    assert_true(passes(automaton, last) && selects(matcher, last));
    last[29] = '2';
    assert_true(passes(automaton, last) && !selects(matcher, last));
    assert_false(passes(automaton, last + 1));
    matcher_free(matcher);
    buf_free(&strings);
}

/* It has a million states, so the cache of the helper's own engine is emptied many times too. */
static void too_many_states_leave_a_filter(void **state)
{
    (void)state;
    struct matcher_spec spec = spec_of("c[ab]{19}a[ab]*a[ab]{19}c|d{30}\n");
    spec.want_spans = true;
    struct matcher *matcher = build_matcher(spec);
    assert_false(passes(automaton_of(matcher, false), "abababababababababababababababab"));
    for (int i = 0; i < 6; i++) {
        struct buf text = {0};
        add_random(&text, "c", 1);
        add_random(&text, "ab", 100000);
        add_random(&text, "c", 1);
        text.data[20] = i % 3 == 1 ? 'b' : 'a';
        text.data[text.length - 21] = i % 3 == 2 ? 'b' : 'a';
        assert_true(passes(automaton_of(matcher, false), text.data));
        assert_int_equal(selects(matcher, text.data), i % 3 == 0);
        buf_free(&text);
    }
    matcher_free(matcher);
}

static int stop_at_zero(void *context)
{
    int *left = context;
    return --*left > 0 ? 0 : -ECANCELED;
}

/* The matcher asks whether to stop after so much work, so counting that bounds the work. */
static void spans_take_linear_work(void **state)
{
    (void)state;
    int left = 2000;
    struct matcher_spec spec = spec_of("a|a.*z|(aa)*y\n");
    spec.want_spans = true;
    spec.stopped = stop_at_zero;
    spec.context = &left;
    struct matcher *matcher = build_matcher(spec);
    struct buf text = {0}, spans = {0};
    add_random(&text, "a", MIB / 2);
    struct match_line line = line_of(text.data);
    assert_int_equal(matcher_examine(matcher, &line, 1, &spans, &error), 0);
    assert_int_equal(line.span_count, text.length);
    left = 20;
    assert_int_equal(matcher_examine(matcher, &line, 1, &spans, &error), -ECANCELED);
    line.length = MATCHER_LINE_BYTES + 1;
    assert_int_equal(matcher_examine(matcher, &line, 1, &spans, &error), -E2BIG);
    matcher_free(matcher);
    buf_free(&text);
    buf_free(&spans);
}

static int compile_status(struct matcher_spec spec)
{
    struct matcher *matcher;
    struct buf warnings = {0}, spans = {0};
    struct match_line line = line_of("a");
    int status = matcher_create(&spec, &matcher, &warnings, &error);
    if (!status)
        status = matcher_build(matcher, &error);
    if (!status)
        status = matcher_examine(matcher, &line, 1, &spans, &error);
    matcher_free(matcher);
    buf_free(&warnings);
    buf_free(&spans);
    return status;
}

static void huge_patterns_are_refused_or_stopped(void **state)
{
    (void)state;
    struct buf text = {0};
    for (const char *piece = "(*"; *piece; piece++) {
        buf_truncate(&text, 0);
        buf_add_char(&text, 'a');
        add_random(&text, (char[]){*piece, 0}, 100000);
        buf_add_char(&text, '\n');
        assert_int_equal(compile_status(spec_of(text.data)), -E2BIG);
    }
    buf_free(&text);
    struct matcher_spec spec = spec_of("((){32767}){32767}\n");
    assert_int_equal(compile_status(spec), -E2BIG);
    assert_non_null(strstr(error.text, "Regular expression too big (the limits are 4194304 parts"));
    spec.stopped = stop_at_zero;
    spec.context = &(int){2};
    assert_int_equal(compile_status(spec), -ECANCELED);
}

static struct buf read_proc(pid_t pid, const char *name)
{
    struct buf text = {0};
    buf_printf(&text, "/proc/%d/%s", pid, name);
    FILE *file = fopen(text.data, "re");
    assert_non_null(file);
    buf_truncate(&text, 0);
    for (int byte; (byte = getc(file)) != EOF;)
        buf_add_char(&text, (char)byte);
    fclose(file);
    return text;
}

/* This process's only child, or 0. */
static pid_t find_helper(void)
{
    char name[64];
    snprintf(name, sizeof name, "task/%d/children", getpid());
    struct buf children = read_proc(getpid(), name);
    pid_t pid = (pid_t)strtol(buf_string(&children), NULL, 10);
    buf_free(&children);
    return pid;
}

static void the_helper_is_confined_and_may_die(void **state)
{
    (void)state;
    struct matcher_spec spec = spec_of("x(a|b)\\1\n");
    spec.caller = &(struct caller){1234, 2345, 0, (gid_t[]){77, 88}, .group_count = 2};
    struct matcher *matcher = build_matcher(spec);
    assert_false(passes(automaton_of(matcher, false), "aa"));
    assert_true(selects(matcher, "xaa") && !selects(matcher, "xab"));
    pid_t helper = find_helper();
    assert_true(helper > 0);
    struct buf status = read_proc(helper, "status"), limits = read_proc(helper, "limits");
    if (geteuid() == 0) {
        assert_non_null(
            strstr(status.data, "Uid:\t1234\t1234\t1234\t1234\nGid:\t2345\t2345\t2345"));
        assert_non_null(strstr(status.data, "Groups:\t77 88"));
    }
    assert_non_null(strstr(status.data, "NoNewPrivs:\t1"));
    assert_null(strstr(limits.data, "Max address space         unlimited"));

    struct match_line line = line_of("xaa");
    assert_int_equal(kill(helper, SIGKILL), 0);
    assert_int_equal(matcher_examine(matcher, &line, 1, &status, &error), -EIO);
    assert_non_null(strstr(error.text, "died (Killed)"));
    assert_true(selects(matcher, "xbb"));
    matcher_free(matcher);
    assert_int_equal(find_helper(), 0);
    buf_free(&status);
    buf_free(&limits);
}

static void stopping_kills_a_busy_helper(void **state)
{
    (void)state;
    int left = INT32_MAX;
    struct matcher_spec spec = spec_of("^(a*)*(a*)*(a*)*\\1\\2\\3b\n");
    spec.stopped = stop_at_zero;
    spec.context = &left;
    struct matcher *matcher = build_matcher(spec);
    assert_true(selects(matcher, "b"));
    struct buf text = {0}, spans = {0};
    add_random(&text, "a", 2000);
    buf_add_char(&text, 'b');
    struct match_line line = line_of(text.data);
    left = 10;
    assert_int_equal(matcher_examine(matcher, &line, 1, &spans, &error), -ECANCELED);
    assert_int_equal(find_helper(), 0);
    matcher_free(matcher);
    buf_free(&text);
    buf_free(&spans);
}

int main(int argc, char *argv[])
{
    matcher_helper_main(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everyday_patterns_get_the_small_table),
        cmocka_unit_test(wide_patterns_are_bit_parallel),
        cmocka_unit_test(a_nul_may_end_lines_too),
        cmocka_unit_test(no_pattern_matches_nothing),
        cmocka_unit_test(many_strings_stay_exact),
        cmocka_unit_test(too_many_strings_are_filtered_by_their_starts),
        cmocka_unit_test(too_many_states_leave_a_filter),
        cmocka_unit_test(spans_take_linear_work),
        cmocka_unit_test(huge_patterns_are_refused_or_stopped),
        cmocka_unit_test(the_helper_is_confined_and_may_die),
        cmocka_unit_test(stopping_kills_a_busy_helper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
