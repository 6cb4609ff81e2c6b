#include "text/quote.h"

#include <string.h>

#include "text/utf8.h"

#define SHELL_SPECIAL "!\"$&()*;<=>?[\\^`|"
#define SPECIAL_AT_START "#~"
#define SPECIAL_ALONE "{}"

/* The length of the character at `text`, or 0 if it would not print. */
static size_t printable_length(const char *text)
{
    uint32_t code;
    size_t length = utf8_decode(text, strnlen(text, UTF8_MAX_BYTES), &code);
    bool control =
        !length || code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
    return control ? 0 : length;
}

static bool all_printable(const char *text)
{
    for (size_t length; (length = printable_length(text));)
        text += length;
    return !*text;
}

static void add_escape(struct buf *out, char byte)
{
    if (byte >= '\a' && byte <= '\r')
        buf_printf(out, "\\%c", "abtnvfr"[byte - '\a']);
    else
        buf_printf(out, "\\%03o", (unsigned char)byte);
}

/* Unprintable bytes go into $'...' between the quoted parts. */
static void add_single_quoted(struct buf *out, const char *name)
{
    bool escaping = false;
    buf_add_char(out, '\'');
    while (*name) {
        size_t length = printable_length(name);
        if (*name == '\'') {
            buf_add_string(out, "'\\''");
        } else if (length) {
            buf_add_string(out, escaping ? "''" : "");
            buf_add(out, name, length);
        } else {
            buf_add_string(out, escaping ? "" : "'$'");
            add_escape(out, *name);
        }
        escaping = !length;
        name += length + escaping;
    }
    buf_add_char(out, '\'');
}

const char *quote_name(const char *name, struct buf *room)
{
    bool ordinary = all_printable(name) && !strpbrk(name, SHELL_SPECIAL);
    bool special_start =
        strspn(name, SPECIAL_AT_START) || (strspn(name, SPECIAL_ALONE) && !name[1]);
    if (*name && ordinary && !special_start && !strpbrk(name, " ':"))
        return name;
    if (ordinary && strchr(name, '\'') && !strpbrk(name, SPECIAL_ALONE) &&
        !strpbrk(name + 1, SPECIAL_AT_START))
        buf_printf(room, "\"%s\"", name);
    else
        add_single_quoted(room, name);
    return room->failed ? "?" : room->data;
}
