#include "cmd/zgrep/sieve.h"

#include <string.h>

#define SHORTEST_LITERAL 3

typedef int8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/*
 * Takes the longest run of ordinary characters before the first group, bracket or escape. That is
 * right in all three syntaxes, without parsing any.
 */
static void find_literal(struct sieve *sieve, const char *pattern)
{
    if (strchr(pattern, '|'))
        return;
    for (const char *start = pattern, *at = pattern;; at++) {
        bool last = strchr("\n()[{\\", *at);
        if (!last && !strchr(".*+?^$", *at) && !(*at & 0x80))
            continue;
        /* What follows may make the run's last character optional. */
        size_t length = sub_or_zero((size_t)(at - start), !strchr("\n[.", *at));
        if (length > sieve->length) {
            sieve->literal = start;
            sieve->length = length;
        }
        if (last)
            return;
        start = at + 1;
    }
}

struct sieve sieve_plan(const struct grep_options *options)
{
    struct sieve sieve = {.keeps_numbers = options->line_numbers};
    const char *pattern = options->patterns.data;
    size_t length = strcspn(pattern, "\n");
    bool needs_all = options->invert || options->byte_offsets || options->before ||
                     options->after || options->group_separator;
    if (needs_all || options->ignore_case || options->line_end != '\n' ||
        length + 1 != options->patterns.length)
        return sieve;
    if (options->syntax == 'F') {
        sieve.literal = pattern;
        sieve.length = length;
    } else {
        find_literal(&sieve, pattern);
    }
    if (sieve.length < SHORTEST_LITERAL)
        sieve.length = 0;
    return sieve;
}

static byte_vector load(const char *at)
{
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/*
 * Returns the literal's first place, or `end`. Testing three of its bytes at 16 places at once is
 * several times as fast as memmem().
 */
static char *find(const struct sieve *sieve, char *at, const char *end)
{
    const char *literal = sieve->literal;
    size_t last = sieve->length - 1, middle = last / 2;
    int8_t a = (int8_t)literal[0], b = (int8_t)literal[middle], c = (int8_t)literal[last];
    for (; (size_t)(end - at) >= last + sizeof(byte_vector); at += sizeof(byte_vector)) {
        word_vector hits =
            (word_vector)((load(at) == a) & (load(at + middle) == b) & (load(at + last) == c));
        if (!(hits[0] | hits[1]))
            continue;
        for (size_t i = 0; i < sizeof(byte_vector); i++)
            if (at[i] == *literal && !memcmp(at + i, literal, sieve->length))
                return at + i;
    }
    while (at < end && ((size_t)(end - at) <= last || memcmp(at, literal, sieve->length) != 0))
        at++;
    return at;
}

static size_t count_lines(const char *at, const char *end)
{
    size_t count = 0;
    while ((size_t)(end - at) >= sizeof(byte_vector)) {
        byte_vector sums = {0};
        size_t steps = min_u64((size_t)(end - at) / sizeof sums, INT8_MAX);
        for (; steps; steps--, at += sizeof sums)
            sums -= load(at) == '\n';
        for (size_t i = 0; i < sizeof sums; i++)
            count += (size_t)sums[i];
    }
    for (; at < end; at++)
        count += *at == '\n';
    return count;
}

size_t sieve_apply(const struct sieve *sieve, char *text, size_t length)
{
    char *kept = text, *end = text + length;
    for (char *at = text; at < end;) {
        char *hit = find(sieve, at, end), *start = end, *after = end;
        if (hit < end) {
            char *before = memrchr(at, '\n', (size_t)(hit - at));
            start = before ? before + 1 : at;
            after = (char *)rawmemchr(hit, '\n') + 1;
        }
        size_t dropped = sieve->keeps_numbers ? count_lines(at, start) : 0;
        at = after;
        memset(kept, '\n', dropped);
        memmove(kept + dropped, start, (size_t)(at - start));
        kept += dropped + (size_t)(at - start);
    }
    return (size_t)(kept - text);
}
