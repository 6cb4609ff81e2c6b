/* What editors and shells leave in a text file that an option names. */
#pragma once

#include "base/base.h"

#define TEXT_UTF16_CURE "convert it with iconv -f UTF-16 -t UTF-8"

/* With a byte order mark, or with two ASCII characters first. */
bool text_is_utf16(const char *text, size_t length);

/* The number of the first line that ends in a carriage return, from 1; or 0. */
size_t text_first_carriage_return(const char *text, size_t length);
