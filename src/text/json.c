#include "text/json.h"

#include <string.h>

#include "text/utf8.h"

static void add_escape(struct buf *out, unsigned char byte)
{
    if (byte == '"' || byte == '\\')
        buf_printf(out, "\\%c", byte);
    else if (byte == '\n')
        buf_add_string(out, "\\n");
    else
        buf_printf(out, "\\u%04x", byte < 0x80 ? byte : 0xdc00U + byte);
}

void json_add_escaped(struct buf *out, const char *text, size_t length)
{
    size_t plain = 0;
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        size_t step = utf8_decode(text + at, length - at, &code);
        if (step && code >= ' ' && code != '"' && code != '\\') {
            at += step;
            continue;
        }
        buf_add(out, text + plain, at - plain);
        add_escape(out, (unsigned char)text[at]);
        plain = ++at;
    }
    buf_add(out, text + plain, length - plain);
}

void json_add_string(struct buf *out, const char *text)
{
    buf_add_char(out, '"');
    json_add_escaped(out, text, strlen(text));
    buf_add_char(out, '"');
}
