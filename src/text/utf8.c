#include "text/utf8.h"

#include <string.h>

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (!length)
        return 0;
    if (bytes[0] < 0x80) {
        *code = bytes[0];
        return 1;
    }
    size_t count = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length < count)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> count);
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[count] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code = value;
    return count;
}

size_t utf8_valid_prefix(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length) {
        uint32_t code;
        size_t step =
            (unsigned char)text[at] < 0x80 ? 1 : utf8_decode(text + at, length - at, &code);
        if (!step)
            break;
        at += step;
    }
    return at;
}

size_t utf8_bom_length(const char *text, size_t length)
{
    return length >= 3 && !memcmp(text, UTF8_BOM, 3) ? 3 : 0;
}

/* A last word that overlaps the one before it spares a loop over single bytes. */
bool utf8_is_ascii(const char *text, size_t length)
{
    uint64_t bits = 0, word = 0;
    if (length < sizeof word) {
        for (size_t at = 0; at < length; at++)
            bits |= (uint8_t)text[at];
    } else {
        for (size_t at = 0; at < length - sizeof word; at += sizeof word) {
            memcpy(&word, text + at, sizeof word);
            bits |= word;
        }
        memcpy(&word, text + length - sizeof word, sizeof word);
    }
    return !((bits | word) & 0x8080808080808080U);
}
