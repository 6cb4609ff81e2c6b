#include "text/text_file.h"

#include <string.h>

bool text_is_utf16(const char *text, size_t length)
{
    if (length >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        return true;
    return length >= 4 && !text[0] != !text[1] && !text[0] == !text[2] && !text[1] == !text[3];
}

size_t text_first_carriage_return(const char *text, size_t length)
{
    /* With no newline, carriage returns may be the line ends. */
    if (length && !memchr(text, '\n', length))
        return memchr(text, '\r', length) != NULL;
    for (size_t at = 0, line = 1; at < length; line += text[at++] == '\n')
        if (text[at] == '\r' && (at + 1 == length || text[at + 1] == '\n'))
            return line;
    return 0;
}
