/*
 * jansson refuses lone surrogates, so each \udcXX is rewritten as \u0000 followed by the two digits
 * XX before it is parsed. That is unambiguous because a request may hold no NUL of its own.
 */
#include "control/json_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "text/utf8.h"

#define MAX_DEPTH 8 /* jansson uses stack for each level */

/*
 * An unfinished request is checked only up to this size, since each check parses it from the start.
 */
#define EARLY_CHECK_BYTES (8 * KIB)
#define ESCAPE_BYTES 6

static int follow(struct json_scanner *scanner, char byte, struct error *error)
{
    if (scanner->escaped) {
        scanner->escaped = false;
    } else if (scanner->in_string) {
        scanner->escaped = byte == '\\';
        scanner->in_string = byte != '"';
    } else if (!byte || (uint8_t)byte >= 0xfe) {
        return error_set(error, -EINVAL, "the request is not UTF-8; if it is UTF-16, convert it");
    } else if (!scanner->depth && byte != '{' && !isspace((uint8_t)byte)) {
        return error_set(error, -EINVAL, "the request must be one JSON object, in braces");
    } else if (byte == '{' || byte == '[') {
        if (++scanner->depth > MAX_DEPTH)
            return error_set(error, -EINVAL, "the request is nested over %d deep", MAX_DEPTH);
    } else if (byte == '}' || byte == ']') {
        return --scanner->depth ? -EAGAIN : 0;
    } else {
        scanner->in_string = byte == '"';
    }
    return -EAGAIN;
}

/* Returns 0 once the outermost brace has been closed. */
static int scan(struct json_scanner *scanner, const struct buf *text, struct error *error)
{
    int status = -EAGAIN;
    for (; status == -EAGAIN && scanner->at < text->length; scanner->at++)
        if (scanner->at >= strlen(UTF8_BOM) || memcmp(text->data, UTF8_BOM, scanner->at + 1) != 0)
            status = follow(scanner, text->data[scanner->at], error);
    return status;
}

static long hex_value(const char *digits, size_t count)
{
    char copy[5] = {0};
    for (size_t i = 0; i < count; i++)
        if (!isxdigit((uint8_t)(copy[i] = digits[i])))
            return -1;
    return strtol(copy, NULL, 16);
}

/* The code of a \uXXXX at the start of that string, or -1. */
static long escaped_code(const char *text)
{
    return text[0] == '\\' && text[1] == 'u' ? hex_value(text + 2, 4) : -1;
}

static int hide_surrogates(const struct buf *text, struct buf *out, struct error *error)
{
    size_t plain = utf8_bom_length(text->data, text->length);
    for (size_t at = plain; at < text->length;) {
        const char *here = text->data + at;
        long code = escaped_code(here);
        if (!code)
            return error_set(error, -EINVAL, "the request holds \\u0000, which no argument can");
        if (code >= 0xdc80 && code <= 0xdcff) {
            buf_add(out, text->data + plain, at - plain);
            buf_add_string(out, "\\u0000");
            plain = at + ESCAPE_BYTES - 2;
        }
        bool starts_pair = code >= 0xd800 && code < 0xdc00;
        at += starts_pair ? ESCAPE_BYTES + 2 : *here == '\\' ? 2 : 1;
    }
    return buf_add(out, text->data + plain, text->length - plain) ? 0 : error_no_memory(error);
}

static int explain(const json_error_t *fault, bool whole, struct error *error)
{
    enum json_error_code code = json_error_code(fault);
    if (!whole && code == json_error_premature_end_of_input)
        return -EAGAIN;
    if (code == json_error_out_of_memory)
        return error_no_memory(error);
    return error_set(error, -EINVAL, "bad JSON in line %d: %s%s", fault->line, fault->text,
                     code == json_error_invalid_utf8
                         ? "; write UTF-8, and any other byte XX of a name as \\udcXX"
                         : "");
}

int json_text_parse(struct json_scanner *scanner, const struct buf *text, json_t **object,
                    struct error *error)
{
    int status = scan(scanner, text, error);
    bool whole = !status;
    /*
     * No token spans a newline, so an error in text that ends with one cannot be cured by more
     * text.
     */
    bool checkable = status == -EAGAIN && scanner->depth && text->length <= EARLY_CHECK_BYTES &&
                     text->data[text->length - 1] == '\n';
    if (!whole && !checkable)
        return status;
    struct buf hidden = {0};
    status = hide_surrogates(text, &hidden, error);
    if (!status) {
        json_error_t fault;
        *object =
            json_loadb(hidden.data, hidden.length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
        status = *object ? 0 : explain(&fault, whole, error);
    }
    buf_free(&hidden);
    return status;
}

void json_text_add_bytes(struct buf *out, const json_t *string)
{
    const char *at = json_string_value(string), *end = at + json_string_length(string);
    for (;;) {
        buf_add_string(out, at);
        at += strlen(at);
        if (end - at < 3)
            return;
        buf_add_char(out, (char)hex_value(at + 1, 2));
        at += 3;
    }
}
