/* Reads lists of digests: "DIGEST  NAME", "DIGEST *NAME" and "TAG (NAME) = DIGEST". */
#include <errno.h>
#include <string.h>

#include "request/hash_options.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define UTF8_BOM "\xef\xbb\xbf"
#define XXHSUM_PREFIX "XXH3_"
#define OPENSSL_SHA256_TAG "SHA2-256"

/* Points into the text of the list. */
struct line {
    enum hash_algorithm algorithm;
    const char *digits;
    size_t digit_count;
    char *name;
};

static bool skip_prefix(char **text, const char *prefix)
{
    bool found = !strncmp(*text, prefix, strlen(prefix));
    if (found)
        *text += strlen(prefix);
    return found;
}

static bool split_tagged(char *text, struct line *line)
{
    size_t length = strcspn(text, " (");
    enum hash_algorithm algorithm = hash_algorithm_find(text, length);
    if (skip_prefix(&text, OPENSSL_SHA256_TAG))
        algorithm = HASH_SHA256;
    else
        text += length;
    skip_prefix(&text, " ");
    char *close = strrchr(text, ')');
    if (algorithm == HASH_ALGORITHM_COUNT || *text != '(' || !close)
        return false;
    char *digits = close + 1 + strspn(close + 1, BLANKS);
    if (!skip_prefix(&digits, "="))
        return false;
    digits += strspn(digits, BLANKS);
    *close = '\0';
    *line = (struct line){algorithm, digits, strspn(digits, HEX_DIGITS), text + 1};
    return !digits[line->digit_count];
}

static bool split_plain(char *text, struct line *line)
{
    if (skip_prefix(&text, XXHSUM_PREFIX))
        line->algorithm = HASH_XXH3;
    line->digits = text;
    line->digit_count = strspn(text, HEX_DIGITS);
    text += line->digit_count;
    if (!strspn(text, BLANKS))
        return false;
    text++;
    /* BSD's `sha256 -r` leaves out the mark for text or binary. */
    line->name = text + ((*text == ' ' || *text == '*') && text[1]);
    return true;
}

static bool unescape(char *name)
{
    char *to = name;
    for (const char *from = name; *from; from++) {
        char byte = *from;
        if (byte == '\\') {
            byte = *++from;
            if (byte != '\\' && byte != 'n' && byte != 'r')
                return false;
            if (byte != '\\')
                byte = byte == 'n' ? '\n' : '\r';
        }
        *to++ = byte;
    }
    *to = '\0';
    return true;
}

/* `line` comes with the algorithm that holds if the text names none. */
static bool split(char *text, struct line *line)
{
    text += strspn(text, BLANKS);
    bool escaped = skip_prefix(&text, "\\");
    return (split_tagged(text, line) || split_plain(text, line)) && *line->name &&
           (!escaped || unescape(line->name));
}

static unsigned digit_value(char digit)
{
    return (unsigned)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
}

static void add_claim(struct hash_options *options, const struct line *line)
{
    struct hash_claim claim = {.algorithm = line->algorithm};
    for (size_t i = 0; i < line->digit_count; i += 2)
        claim.digest[i / 2] =
            (uint8_t)(digit_value(line->digits[i]) << 4 | digit_value(line->digits[i + 1]));
    BUF_PUSH(&options->claims, claim);
    buf_add(&options->names, line->name, strlen(line->name) + 1);
}

/* Returns whether the line is in order. `misfit` receives one whose only fault is its length. */
static bool add_line(struct hash_options *options, char *text, size_t length, struct line *misfit)
{
    if (length && text[length - 1] == '\r')
        length--;
    if (!length || *text == '#')
        return true;
    text[length] = '\0';
    struct line line = {.algorithm = options->algorithm};
    if (strlen(text) != length || !split(text, &line))
        return false;
    if (line.digit_count != 2 * hash_digest_bytes(line.algorithm)) {
        *misfit = line;
        return false;
    }
    add_claim(options, &line);
    return true;
}

static int refuse_unusable(const char *name, const struct line *misfit, struct error *error)
{
    struct buf hint = {0};
    for (enum hash_algorithm other = 0; other < HASH_ALGORITHM_COUNT; other++) {
        if (misfit->digit_count != 2 * hash_digest_bytes(other))
            continue;
        if (hint.length)
            buf_add_string(&hint, " or");
        else
            buf_printf(&hint, ": its digests have %zu digits and %s's have %zu; try",
                       misfit->digit_count, hash_algorithm_name(misfit->algorithm),
                       2 * hash_digest_bytes(misfit->algorithm));
        buf_printf(&hint, " -a %s", hash_algorithm_name(other));
    }
    error_format(error, "%.300s: no properly formatted checksum lines found%s", name,
                 buf_string(&hint));
    buf_free(&hint);
    return -ENODATA;
}

/* With a byte order mark, or with an ASCII character first. */
static bool is_utf16(const struct buf *text)
{
    return text->length >= 2 &&
           (!memcmp(text->data, "\xff\xfe", 2) || !memcmp(text->data, "\xfe\xff", 2) ||
            !text->data[0] != !text->data[1]);
}

int hash_list_add(struct hash_options *options, const char *name, struct buf *text,
                  struct error *error)
{
    if (is_utf16(text))
        return error_set(error, -ENODATA,
                         "%.300s: the list is in UTF-16; convert it with iconv -f UTF-16 -t UTF-8",
                         name);
    if (!buf_add(text, "\n", 1))
        return error_no_memory(error);
    struct hash_list list = {.name = name};
    struct line misfit = {0};
    size_t before = options->claims.length;
    char *next = text->data, *end = next + text->length;
    skip_prefix(&next, UTF8_BOM);
    while (next < end) {
        size_t length = (size_t)((char *)rawmemchr(next, '\n') - next);
        list.malformed += !add_line(options, next, length, &misfit);
        next += length + 1;
    }
    list.end = BUF_COUNT(&options->claims, struct hash_claim);
    if (options->claims.failed || options->names.failed || !BUF_PUSH(&options->lists, list))
        return error_no_memory(error);
    return options->claims.length > before ? 0 : refuse_unusable(name, &misfit, error);
}
