/*
 * Detects encodings and line ends that editors and shells leave in a text file named by an option,
 * so that an error can say what is wrong with it.
 */
#pragma once

#include "base/base.h"

#define TEXT_UTF16_ADVICE "convert it with iconv -f UTF-16 -t UTF-8"

/* Whether the text starts with a UTF-16 byte order mark, or with two ASCII characters in UTF-16. */
bool text_is_utf16(const char *text, size_t length);

/*
 * Returns the number, from 1, of the first line that ends in a carriage return, or 0 if none does.
 */
size_t text_first_carriage_return(const char *text, size_t length);
