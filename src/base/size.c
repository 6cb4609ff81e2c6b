#include "base/size.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define SIZE_LIMIT ((uint64_t)1 << 60)
#define MILLION 1000000

static const char prefixes[] = "KMGT";

/* A decimal number held exactly, as whole + fraction / MILLION. */
struct decimal {
    uint64_t whole;
    uint64_t fraction;
};

/* Returns the text after the number, or NULL if there is no number. A huge number saturates. */
static const char *scan_decimal(const char *text, struct decimal *number)
{
    const char *at = text;
    *number = (struct decimal){0};
    for (; isdigit((unsigned char)*at); at++)
        number->whole = min_u64(number->whole * 10 + (uint64_t)(*at - '0'), SIZE_LIMIT + 1);
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        uint64_t place = MILLION / 10;
        for (at++; isdigit((unsigned char)*at); at++, place /= 10)
            number->fraction += place * (uint64_t)(*at - '0');
    }
    return at == text ? NULL : at + strspn(at, " ");
}

/* Returns the bytes that a suffix such as "KiB" stands for, or 0 for an unknown suffix. */
static uint64_t unit_bytes(const char *unit)
{
    if (!*unit || !strcasecmp(unit, "B"))
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    bool decimal = !strcasecmp(unit + 1, "B");
    if (!prefix || (unit[1] && !decimal && strcasecmp(unit + 1, "iB") != 0))
        return 0;
    uint64_t bytes = 1;
    for (const char *p = prefixes; p <= prefix; p++)
        bytes *= decimal ? 1000 : 1024;
    return bytes;
}

int size_parse(const char *text, uint64_t *bytes, struct error *error)
{
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    uint64_t unit = rest ? unit_bytes(rest) : 0;
    if (!unit || (unit == 1 && number.fraction))
        return error_set(error, -EINVAL,
                         "bad size '%s': give bytes, or a number with K, M, G or T (also KiB or "
                         "KB), such as 4G or 1.5G",
                         text);
    if (number.whole > SIZE_LIMIT / unit)
        return error_set(error, -ERANGE, "bad size '%s': too large; try one such as 4G", text);
    *bytes = number.whole * unit + div_up(number.fraction * unit, MILLION);
    return 0;
}

int size_spec_parse(const char *text, struct size_spec *size, struct error *error)
{
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    *size = (struct size_spec){0};
    if (rest && !strcmp(rest, "%")) {
        if (number.whole <= 100)
            size->millionths = (number.whole * MILLION + number.fraction) / 100;
        if (!size->millionths || size->millionths > MILLION)
            return error_set(error, -ERANGE,
                             "bad size '%s': give a share above 0%% and up to 100%%", text);
        return 0;
    }
    int status = size_parse(text, &size->bytes, error);
    if (!status && !size->bytes)
        return error_set(error, -ERANGE, "bad size '%s': it must be above zero, such as 4G", text);
    return status;
}

uint64_t size_spec_resolve(struct size_spec size, uint64_t whole)
{
    if (!size.millionths)
        return size.bytes;
    return whole / MILLION * size.millionths + div_up(whole % MILLION * size.millionths, MILLION);
}

int duration_parse(const char *text, uint64_t *nanoseconds, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t time;
    } units[] = {{"", SECOND},         {"ms", MILLISECOND},  {"s", SECOND},
                 {"m", 60 * SECOND},   {"min", 60 * SECOND}, {"h", 3600 * SECOND},
                 {"d", 86400 * SECOND}};
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    for (size_t i = 0; rest && i < ARRAY_LEN(units); i++) {
        uint64_t unit = units[i].time;
        if (strcasecmp(rest, units[i].name) != 0 || number.whole > SIZE_LIMIT / unit)
            continue;
        *nanoseconds = number.whole * unit + number.fraction * (unit / MILLION);
        if (*nanoseconds)
            return 0;
    }
    return error_set(error, -EINVAL,
                     "bad time '%s': give a number above 0 with s, m, h or d, such as 30s or 10m",
                     text);
}

bool number_parse(const char *text, unsigned base, uint64_t max, uint64_t *value)
{
    uint64_t total = 0;
    for (const char *at = text; *at; at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (digit >= base || digit > max || total > (max - digit) / base)
            return false;
        total = total * base + digit;
    }
    *value = total;
    return *text != '\0';
}

struct size_text size_format(uint64_t bytes)
{
    struct size_text out;
    char prefix[2] = "";
    uint64_t unit = 1;
    for (const char *p = prefixes; *p && bytes / unit >= 1024; p++) {
        unit *= 1024;
        prefix[0] = *p;
    }
    unsigned tenths = (unsigned)(bytes % unit * 10 / unit) % 10;
    unsigned whole = (unsigned)(bytes / unit);
    if (tenths)
        snprintf(out.text, sizeof out.text, "%u.%u%s", whole, tenths, prefix);
    else
        snprintf(out.text, sizeof out.text, "%u%s", whole, prefix);
    return out;
}
