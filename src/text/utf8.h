/* UTF-8, without reference to the process's locale. */
#pragma once

#include "base/base.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_MAX_BYTES 4

/* Returns the length of the character at `text`, or 0 if its bytes are invalid or cut short. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);

/* Returns the length of the longest prefix of `text` that is valid UTF-8. */
size_t utf8_valid_prefix(const char *text, size_t length);

/* The length of a byte order mark at the start of `text`: 3 or 0. */
size_t utf8_bom_length(const char *text, size_t length);

bool utf8_is_ascii(const char *text, size_t length);
