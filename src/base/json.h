/*
 * Writing JSON strings. Names and lines are any bytes, which JSON libraries refuse, so a byte that
 * is not valid UTF-8 is written as the lone surrogate U+DC00 + byte, as in Python's
 * "surrogateescape". Nothing is lost and nothing can break out of the string.
 */
#pragma once

#include "base/buf.h"

/* The inside of a string, with no quotes. */
void json_add_escaped(struct buf *out, const char *text, size_t length);

/* A whole string, in quotes. */
void json_add_string(struct buf *out, const char *text);
