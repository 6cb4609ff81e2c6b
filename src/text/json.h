/*
 * Writing JSON strings. Names and lines are any bytes, which JSON libraries refuse, so a byte that
 * is not valid UTF-8 is written as the lone surrogate U+DC00 + byte, as in Python's
 * "surrogateescape". Nothing is lost and nothing can break out of the string.
 */
#pragma once

#include "base/buf.h"

/* Adds `text`, escaped for use inside a JSON string, with no quotes around it. */
void json_add_escaped(struct buf *out, const char *text, size_t length);

/* Adds `text` as a whole JSON string, in quotes. */
void json_add_string(struct buf *out, const char *text);
