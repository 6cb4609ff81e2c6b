/* Sizes, counts and durations as people type and read them. */
#pragma once

#include "base/log.h"

/* A number of bytes, or a share of something whose size is known only later. */
struct size_spec {
    uint64_t bytes;
    uint64_t millionths; /* not 0 for "50%" */
};

static inline bool size_spec_given(struct size_spec size)
{
    return size.bytes || size.millionths;
}

/* Takes "4096", "4G", "1.5GiB", "500mb" and "50%". Zero is refused. */
int size_spec_parse(const char *text, struct size_spec *size, struct error *error);
uint64_t size_spec_resolve(struct size_spec size, uint64_t whole);

/* Like size_spec_parse(), but refuses percentages and allows zero. */
int size_parse(const char *text, uint64_t *bytes, struct error *error);

/*
 * Takes "30s", "1.5m", "2h", "1d", "500ms" and "10min"; a bare number is seconds. Zero is refused.
 */
int duration_parse(const char *text, uint64_t *nanoseconds, struct error *error);

/*
 * Parses a string of nothing but digits in `base`. Returns false if it is not one, or is above
 * `max`.
 */
bool number_parse(const char *text, unsigned base, uint64_t max, uint64_t *value);

struct size_text {
    char text[24];
};

/* Formats a size as in "1.5G": rounded down, and in a form that size_parse() accepts. */
struct size_text size_format(uint64_t bytes);
