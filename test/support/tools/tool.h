/* What the test programs share. They stop at the first fault: status 1, or 2 for bad usage. */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base.h"

#define CHUNK (64 * KIB)

/* The value of a call that reports failure as -1 and errno. */
#define MUST(call) must((call), #call, __LINE__)
#define MUST_FD(call) ((int)MUST(call))

#define EXPECT(condition) expect((condition), #condition, __LINE__)

static inline long long must(long long result, const char *call, int line)
{
    if (result < 0)
        err(1, "line %d: %s", line, call);
    return result;
}

static inline void expect(bool holds, const char *condition, int line)
{
    if (!holds)
        errx(1, "line %d: expected %s (last error: %s)", line, condition, strerror(errno));
}

static inline void *allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        err(1, "calloc");
    return memory;
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* A decimal number, perhaps followed by K, M or G. */
static inline size_t parse_size(const char *text)
{
    static const char units[] = "KMG";
    char *end;
    size_t value = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (end == text || (*end && (!unit || end[1])))
        errx(2, "bad number '%s'", text);
    return unit ? value << 10 * (unit - units + 1) : value;
}

/* SplitMix64: any state will do as a seed. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

static inline size_t random_below(uint64_t *state, size_t limit)
{
    return limit ? random_next(state) % limit : 0;
}

static inline void random_fill(uint64_t *state, void *data, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = random_next(state);
        memcpy((char *)data + at, &word, smaller(sizeof word, length - at));
    }
}

/* A short transfer is a fault: tmpfs makes none. */
static inline void write_at(int fd, const void *data, size_t length, size_t offset)
{
    EXPECT((size_t)MUST(pwrite(fd, data, length, (off_t)offset)) == length);
}

static inline void read_at(int fd, void *data, size_t length, size_t offset)
{
    EXPECT((size_t)MUST(pread(fd, data, length, (off_t)offset)) == length);
}

static inline struct stat stat_of(int fd)
{
    struct stat st;
    MUST(fstat(fd, &st));
    return st;
}

static inline void expect_bytes(int fd, const char *wanted, size_t length, size_t offset)
{
    char *found = allocate(length);
    read_at(fd, found, length, offset);
    if (memcmp(found, wanted, length) != 0) {
        size_t at = 0;
        while (found[at] == wanted[at])
            at++;
        errx(1, "byte %zu is %#hhx, not %#hhx (reading %zu at %zu)", offset + at, found[at],
             wanted[at], length, offset);
    }
    free(found);
}
