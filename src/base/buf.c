#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

static bool grow(struct buf *buf, size_t extra)
{
    if (extra > SIZE_MAX / 4 - buf->length)
        return false;
    size_t capacity = max_u64(max_u64(buf->capacity * 2, 64), buf->length + extra + 1);
    char *data = realloc(buf->data, capacity);
    if (!data)
        return false;
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

void *buf_extend(struct buf *buf, size_t length)
{
    if (buf->failed || (length >= buf->capacity - buf->length && !grow(buf, length))) {
        buf->failed = true;
        return NULL;
    }
    char *added = buf->data + buf->length;
    buf->length += length;
    added[length] = '\0';
    return added;
}

bool buf_add(struct buf *buf, const void *data, size_t length)
{
    void *added = buf_extend(buf, length);
    if (added && length)
        memcpy(added, data, length);
    return added != NULL;
}

void buf_add_string(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_add_number(struct buf *buf, uint64_t value)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buf_add(buf, digits + at, sizeof digits - at);
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *added = length < 0 ? NULL : buf_extend(buf, (size_t)length);
    if (added)
        vsnprintf(added, (size_t)length + 1, format, arguments);
    else
        buf->failed = true;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length < buf->length) {
        buf->length = length;
        buf->data[length] = '\0';
    }
}
