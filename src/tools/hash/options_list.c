/* Reads lists of digests, and works out which algorithms each line may be from. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "text/quote.h"
#include "text/text_file.h"
#include "text/utf8.h"
#include "tools/hash/options_line.h"

#define FEWEST_DIGITS 8 /* anything shorter is not a digest, but a word or a number */

struct reading {
    struct hash_options *options;
    unsigned untagged; /* the set of algorithms for lines that name none */
    /* That set comes from the list's name, and no untagged line has confirmed it yet. */
    bool provisional;
    /* The digit count of the last untagged line that was wrong only in that count. */
    size_t misfit_digits;
};

/*
 * The set of algorithms that a list's name mentions, as in SHA256SUMS, md5sum.txt, image.iso.sha512
 * and B3SUMS.
 */
static unsigned named_in(const char *path)
{
    const char *name = basename(path);
    bool b3sum = strcasestr(name, "b3sum") || !fnmatch("*.b3", name, FNM_CASEFOLD);
    unsigned set = b3sum ? HASH_BIT(HASH_BLAKE3) : 0;
    for (enum hash_algorithm algorithm = 0; algorithm < HASH_ALGORITHM_COUNT; algorithm++)
        if (strcasestr(name, hash_algorithm_name(algorithm)))
            set |= HASH_BIT(algorithm);
    return set;
}

static unsigned with_digits(size_t count)
{
    unsigned set = 0;
    for (enum hash_algorithm algorithm = 0; algorithm < HASH_ALGORITHM_COUNT; algorithm++)
        if (count == 2 * hash_digest_bytes(algorithm))
            set |= HASH_BIT(algorithm);
    return set;
}

/*
 * The set of algorithms that a line may be from. A list's name, such as "md5-tool.sums", may
 * mislead, so it is ignored unless it fits the first untagged digest.
 */
static unsigned allowed_for(struct reading *reading, const struct hash_line *line)
{
    if (line->algorithm != HASH_ALGORITHM_COUNT)
        return HASH_BIT(line->algorithm);
    unsigned fitting = with_digits(line->digit_count);
    if (reading->provisional && fitting) {
        reading->provisional = false;
        if (!(reading->untagged & fitting))
            reading->untagged = HASH_ALL;
    }
    return reading->untagged;
}

static unsigned digit_value(char digit)
{
    return (unsigned)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
}

static void add_claim(struct hash_options *options, const struct hash_line *line,
                      struct hash_expected claim)
{
    for (size_t i = 0, bytes = line->digit_count / 2; i < bytes; i++)
        claim.digest[line->reversed ? bytes - 1 - i : i] =
            (uint8_t)(digit_value(line->digits[2 * i]) << 4 | digit_value(line->digits[2 * i + 1]));
    BUF_PUSH(&options->claims, claim);
    buf_add(&options->names, line->name, strlen(line->name) + 1);
}

/* Returns false if the line is malformed. */
static bool add_line(struct reading *reading, char *text, size_t length)
{
    if (length && text[length - 1] == '\r')
        length--;
    if (!length || *text == '#')
        return true;
    text[length] = '\0';
    struct hash_line line;
    if (strlen(text) != length || !hash_line_split(text, &line))
        return false;
    unsigned allowed = allowed_for(reading, &line);
    unsigned algorithms = allowed & with_digits(line.digit_count);
    if (algorithms)
        add_claim(reading->options, &line,
                  (struct hash_expected){algorithms, .inferred = allowed == HASH_ALL});
    else if (line.algorithm == HASH_ALGORITHM_COUNT)
        reading->misfit_digits = line.digit_count;
    return algorithms;
}

static int refuse(const char *name, const char *reason, struct error *error)
{
    struct buf quoted = {0};
    error_format(error, "%.300s: %s", quote_name(name, &quoted), reason);
    buf_free(&quoted);
    return -ENODATA;
}

static int refuse_unusable(const char *name, const struct reading *reading, struct error *error)
{
    enum hash_algorithm given = reading->options->algorithm;
    size_t digits = reading->misfit_digits;
    struct buf reason = {0};
    buf_add_string(&reason, "no properly formatted checksum lines found");
    if (with_digits(digits)) {
        buf_printf(&reason, ": its digests have %zu digits and %s's have %zu; try ", digits,
                   hash_algorithm_name(given), 2 * hash_digest_bytes(given));
        hash_set_describe(with_digits(digits), &reason);
    } else if (digits >= FEWEST_DIGITS) {
        buf_printf(&reason, ": no algorithm that is offered has digests of %zu digits", digits);
    }
    int status = reason.failed ? error_no_memory(error) : refuse(name, reason.data, error);
    buf_free(&reason);
    return status;
}

int hash_list_add(struct hash_options *options, const char *name, struct buf *text,
                  struct error *error)
{
    if (text_is_utf16(text->data, text->length))
        return refuse(name, "the list is in UTF-16; " TEXT_UTF16_ADVICE, error);
    if (text->length && !memchr(text->data, '\n', text->length) &&
        memchr(text->data, '\r', text->length - 1))
        return refuse(name, "its lines end in a carriage return alone; convert it with mac2unix",
                      error);
    if (!buf_add(text, "\n", 1))
        return error_no_memory(error);
    struct hash_list list = {.name = name};
    struct reading reading = {
        .options = options,
        .untagged = options->algorithm_given ? HASH_BIT(options->algorithm) : named_in(name),
        .provisional = !options->algorithm_given,
    };
    size_t before = options->claims.length;
    char *next = text->data + utf8_bom_length(text->data, text->length);
    for (char *end = text->data + text->length; next < end;) {
        size_t length = (size_t)((char *)rawmemchr(next, '\n') - next);
        list.malformed += !add_line(&reading, next, length);
        next += length + 1;
    }
    list.end = BUF_COUNT(&options->claims, struct hash_expected);
    if (options->claims.failed || options->names.failed || !BUF_PUSH(&options->lists, list))
        return error_no_memory(error);
    return options->claims.length > before ? 0 : refuse_unusable(name, &reading, error);
}
