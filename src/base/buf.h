/*
 * A growable byte buffer. A failed allocation is remembered in `failed` and later additions are
 * ignored, so a caller may add many times and check once. A zeroed struct is an empty buffer.
 */
#pragma once

#include <stdarg.h>

#include "base/base.h"

struct buf {
    char *data; /* followed by a NUL once anything was added */
    size_t length;
    size_t capacity;
    bool failed;
};

void buf_free(struct buf *buf);

/* Lengthens the buffer and returns the new, uninitialised part, or NULL on failure. */
void *buf_extend(struct buf *buf, size_t length);

bool buf_add(struct buf *buf, const void *data, size_t length);
void buf_add_string(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_add_number(struct buf *buf, uint64_t value);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Shortens the buffer to `length` bytes. */
void buf_truncate(struct buf *buf, size_t length);

/* The contents as a string; never NULL. */
static inline const char *buf_string(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

/* A buffer also serves as a growing array. */
#define BUF_ITEMS(buf, type) ((type *)(void *)(buf)->data)
#define BUF_COUNT(buf, type) ((buf)->length / sizeof(type))
#define BUF_PUSH(buf, item) buf_add(buf, &(item), sizeof(item))
