/* The input is a request for jobs/pending. It also serves as a file name inside another. */
#include "text/json.h"
#include "control/json_request.h"
#include "request_check.h"

struct outcome {
    int status;
    size_t length; /* of the text that brought it */
    const struct operation *operation;
    struct buf words;
};

/* Writes `step` bytes at a time, until the request is started or refused. */
static struct outcome submit(const char *data, size_t size, size_t step)
{
    struct outcome outcome = {.status = -EAGAIN};
    struct json_scanner scanner = {0};
    struct buf text = {0};
    struct error error = {""};
    while (outcome.status == -EAGAIN && text.length < size) {
        REQUIRE(buf_add(&text, data + text.length, min_u64(step, size - text.length)));
        outcome.status =
            json_request_parse(&scanner, &text, &outcome.operation, &outcome.words, &error);
    }
    if (outcome.status != -EAGAIN)
        explained(outcome.status, &error);
    outcome.length = text.length;
    buf_free(&text);
    return outcome;
}

/* No value may turn into an option, nor swallow one. */
static void check_words(const struct outcome *outcome)
{
    const struct buf *words = &outcome->words;
    REQUIRE(outcome->operation->json_name && words->length && !words->data[words->length - 1]);
    struct option_parser parser = option_begin(outcome->operation->options, words);
    struct error error;
    const char *value;
    for (int key; (key = option_next(&parser, &value, &error));)
        REQUIRE(key > 0 && (key == OPTION_OPERAND) == parser.only_operands);
    REQUIRE(parser.only_operands);
    check_request(outcome->operation, words, (struct attachment){"0123456789abcdef  a\n", 20});
}

/* Only what follows the closing brace can make the portions matter. */
static void check_portions(const char *data, size_t size)
{
    struct outcome whole = submit(data, size, size), parts = submit(data, size, 1 + size % 4);
    if (!whole.status || parts.length == size)
        REQUIRE(!parts.status == !whole.status);
    if (!whole.status)
        REQUIRE(parts.operation == whole.operation && same_bytes(&parts.words, &whole.words));
    if (!parts.status)
        check_words(&parts);
    buf_free(&whole.words);
    buf_free(&parts.words);
}

/* Whatever name we print in a result must be good for a request. */
static void check_name(const char *data, size_t size)
{
    struct buf text = {0}, expected = {0};
    size_t length = strnlen(data, size);
    buf_add_string(&text, "{\"op\":\"archive.extract\",\"archive\":\"");
    json_add_escaped(&text, data, length);
    buf_add_string(&text, "\"}");
    words_add(&expected, "--json");
    words_add(&expected, "--");
    buf_add(&expected, data, length);
    buf_add_char(&expected, '\0');
    struct outcome outcome = submit(text.data, text.length, text.length);
    REQUIRE(!outcome.status && same_bytes(&outcome.words, &expected));
    buf_free(&outcome.words);
    buf_free(&expected);
    buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_portions((const char *)data, size);
    check_name((const char *)data, size);
    return 0;
}
