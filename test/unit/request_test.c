/* Words, options and the messages of vramctl. */
#include <errno.h>
#include <string.h>

#include "fixture.h"
#include "proto/protocol.h"
#include "text/words.h"
#include "tools/grep/options.h"
#include "tools/table.h"

static struct error error;

/* `expected` has a bar after each word. */
static void check_split(const char *line, const char *expected, enum words_end end)
{
    struct buf words = {0};
    assert_int_equal(words_split(line, strlen(line), &words, &error), end);
    for (size_t i = 0; i < words.length; i++)
        if (!words.data[i])
            words.data[i] = '|';
    assert_string_equal(buf_string(&words), expected);
    buf_free(&words);
}

static void words_are_split_as_in_a_shell(void **state)
{
    (void)state;
    check_split("", "", WORDS_AFTER_WORD);
    check_split(" a\tb  c", "a|b|c|", WORDS_IN_WORD);
    check_split("'a b' \"c 'd\"e '' f\\ g ", "a b|c 'de||f g|", WORDS_AFTER_WORD);
    check_split("'\\n' \"\\n\\\"\\\\\" $HOME * ~", "\\n|\\n\"\\|$HOME|*|~|", WORDS_IN_WORD);
    check_split("\xef\xbb\xbf-c x\r", "-c|x|", WORDS_AFTER_WORD);
    check_split("a 'b ", "a|b |", WORDS_IN_QUOTE);
    check_split("a\\", "a|", WORDS_IN_QUOTE);
    assert_int_equal(words_split("a\0b", 3, &(struct buf){0}, &error), -EINVAL);
}

static int parse(const char *operation, const char *line, struct request *request)
{
    struct buf words = {0};
    words_split(line, strlen(line), &words, &error);
    int status = request_parse(request, operation_find(operation), &words, NULL, &error);
    buf_free(&words);
    return status;
}

static void options_take_every_form(void **state)
{
    (void)state;
    struct request request;
    assert_int_equal(
        parse("grep", "one -Fnefoo --reg=bar two --inv -e -x --regexp '' -- -c", &request), 0);
    assert_string_equal(grep_options(&request)->patterns.data, "foo\nbar\n-x\n\n");
    assert_true(grep_options(&request)->syntax == 'F' && grep_options(&request)->line_numbers &&
                grep_options(&request)->invert);
    assert_int_equal(grep_options(&request)->report, GREP_REPORT_LINES);
    assert_int_equal(request.path_count, 3);
    assert_string_equal(request.paths[1], "two");
    assert_string_equal(request.paths[2], "-c");
    request_free(&request);

    assert_int_equal(parse("grep", "-rLlc word", &request), 0);
    assert_int_equal(grep_options(&request)->report, GREP_REPORT_MATCHING);
    assert_true(request.implied_path);
    request_free(&request);
}

static void bad_requests_say_why(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"grep", "-cQ a b", "invalid option -- 'Q'"},
        {"grep", "--nope a b", "unrecognized option '--nope'"},
        {"grep", "--files a b", "is ambiguous"},
        {"grep", "--count=1 a b", "doesn't allow an argument"},
        {"grep", "a -e", "requires an argument"},
        {"grep", "", "no pattern"},
        {"grep", "a", "standard input"},
        {"hash", "", "no path"},
        {"hash", "-a md4 a", "unknown algorithm 'md4'"},
        {"stats", "a b", "one path"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct request request;
        assert_int_equal(parse(cases[i][0], cases[i][1], &request), -EINVAL);
        assert_non_null(strstr(error.text, cases[i][2]));
        request_free(&request);
    }
}

static int check_start(const char *operation, const char *line, size_t length)
{
    struct buf words = {0};
    bool open = words_split(line, length, &words, &error) != WORDS_AFTER_WORD;
    int status = request_check_start(operation_find(operation), &words, open, &error);
    buf_free(&words);
    return status;
}

static void only_hopeless_starts_are_refused(void **state)
{
    (void)state;
    static const char *const good[][2] = {{"grep", "--files-with-matches -e 'a b' --line-num f"},
                                          {"hash", "-ra xxh3 --algorithm=xxh3 f"}};
    for (size_t i = 0; i < ARRAY_LEN(good); i++)
        for (size_t length = 0; length <= strlen(good[i][1]); length++)
            assert_int_equal(check_start(good[i][0], good[i][1], length), 0);
    static const char *const bad[] = {"-Q", "--nope", "-a xx ", "-a md4 f"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(check_start("hash", bad[i], strlen(bad[i])), -EINVAL);
}

static void messages_arrive_whole_or_not_at_all(void **state)
{
    (void)state;
    struct ctl_message sent = {.operation = operation_find("hash")}, got;
    const struct binding bindings[] = {{0, "/a"}, {-ENOENT, NULL}, {BINDING_SKIP, NULL}};
    buf_add(&sent.words, "a\0b\0c", 6);
    buf_add(&sent.bindings, bindings, sizeof bindings);
    struct buf bytes = {0};
    ctl_encode(&sent, &bytes);

    assert_int_equal(ctl_decode(bytes.data, bytes.length, operation_find, &got), 0);
    assert_ptr_equal(got.operation, sent.operation);
    assert_memory_equal(got.words.data, sent.words.data, sent.words.length);
    assert_int_equal(got.bindings.length, sizeof bindings);
    assert_string_equal(BUF_ITEMS(&got.bindings, struct binding)[0].path, "/a");
    assert_int_equal(BUF_ITEMS(&got.bindings, struct binding)[1].status, -ENOENT);
    ctl_message_free(&got);

    for (size_t length = 0; length < bytes.length; length++) {
        int status = ctl_decode(bytes.data, length, operation_find, &got);
        assert_true(status == -EBADMSG || got.bindings.length < sizeof bindings);
        ctl_message_free(&got);
    }
    bytes.data[0]++;
    assert_int_equal(ctl_decode(bytes.data, bytes.length, operation_find, &got), -EPROTONOSUPPORT);
    ctl_message_free(&sent);
    buf_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_split_as_in_a_shell),
        cmocka_unit_test(options_take_every_form),
        cmocka_unit_test(bad_requests_say_why),
        cmocka_unit_test(only_hopeless_starts_are_refused),
        cmocka_unit_test(messages_arrive_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
