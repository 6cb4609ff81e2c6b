/* What of the job directory a mount cannot show: the passing of time, and every way to cut a
 * request. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "control/record.h"
#include "fixture.h"
#include "tools/table.h"

static void a_request_is_whole_at_its_last_byte_alone(void **state)
{
    (void)state;
    static const char request[] = "\xef\xbb\xbf\r\n{\"op\": \"search\", \"count\": true,\r\n"
                                  "\"pattern\": [\"}\\\\udc80\\\"\", 12],\n"
                                  "\"paths\": \"\\udcff\\ud83d\\udc80\\uDC80\"\n}";
    static const char expected[] =
        "--json\0--recursive\0--count\0--regexp=}\\udc80\"\0--regexp=12\0"
        "--\0\xff\xf0\x9f\x92\x80\x80";
    struct json_scanner scanner = {0};
    struct buf text = {0}, words = {0};
    const struct operation *operation;
    struct error error;
    for (const char *at = request; *at; at++) {
        buf_add_char(&text, *at);
        assert_int_equal(json_request_parse(&scanner, &text, &operation, &words, &error),
                         at[1] ? -EAGAIN : 0);
    }
    assert_ptr_equal(operation, operation_find("grep"));
    assert_int_equal(words.length, sizeof expected);
    assert_memory_equal(words.data, expected, sizeof expected);
    buf_free(&text);
    buf_free(&words);
}

static ssize_t submit(struct control *control, const char *name, const char *request)
{
    struct stat st;
    struct control_handle *handle;
    assert_int_equal(control_lookup(control, NODE_JOBS, "pending", &fixture_root, &st), 0);
    assert_int_equal(control_make(control, st.st_ino, name, O_WRONLY, &fixture_root, &st, &handle),
                     0);
    ssize_t written = control_write(control, handle, request, strlen(request));
    control_close(control, handle);
    return written;
}

static void results_and_refusals_expire(void **state)
{
    (void)state;
    struct fixture fixture;
    fixture_open(&fixture, 4 * MIB, MIB);
    struct control *control = control_create(fixture.fs, 0);
    uint64_t lifetime = 60 * SECOND * RECORD_MINUTES, before = clock_now();
    assert_true(submit(control, "ran.json", "{\"op\": \"hash\", \"paths\": \"/\"}") > 0);
    assert_true(submit(control, "half.json", "{") > 0);
    assert_int_equal(submit(control, "refused.json", "{}"), -EINVAL);
    while (!job_ended_at(record_named(control, "ran")->job))
        clock_sleep(MILLISECOND);

    control_sweep(control, before + lifetime - 1);
    assert_non_null(record_named(control, "ran"));
    assert_non_null(record_named(control, "half"));
    assert_non_null(record_named(control, "refused"));
    control_sweep(control, clock_now() + lifetime);
    assert_null(control->records);
    control_destroy(control);
    fixture_close(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_whole_at_its_last_byte_alone),
        cmocka_unit_test(results_and_refusals_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
