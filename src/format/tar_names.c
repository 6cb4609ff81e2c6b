#include "format/tar_names.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>

#include "text/text_file.h"
#include "text/utf8.h"

/* Each exclusion is stored behind this, which lets one call try every part of a name. */
#define ANY_DIRECTORY "*/"
#define ESCAPE_LETTERS "abtnvfr" /* for the characters from '\a' to '\r' */

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* A "?" stands for a character and not for a byte, whatever the locale of the process. */
bool tar_name_matches(const char *glob, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (utf8_is_ascii(name, strlen(name)))
        return !fnmatch(glob, name, FNM_LEADING_DIR);
    pthread_once(&once, load_utf8_locale);
    locale_t before = uselocale(utf8_locale);
    bool matches = !fnmatch(glob, name, FNM_LEADING_DIR);
    uselocale(before);
    return matches;
}

int tar_exclusions_add(struct buf *exclusions, const char *glob, struct error *error)
{
    if (!*glob)
        return 0;
    if (exclusions->length + strlen(glob) > TAR_PATTERNS_KIB * KIB)
        return error_set(error, -EINVAL, "the patterns to exclude are over the limit of %d KiB",
                         TAR_PATTERNS_KIB);
    buf_add_string(exclusions, ANY_DIRECTORY);
    return buf_add(exclusions, glob, strlen(glob) + 1) ? 0 : error_no_memory(error);
}

int tar_exclusions_add_lines(struct buf *exclusions, struct buf *text, const char *file,
                             struct error *error)
{
    if (!text->length)
        return 0;
    if (text_is_utf16(text->data, text->length))
        return error_set(error, -EINVAL, "%.400s: it is in UTF-16; " TEXT_UTF16_ADVICE, file);
    if (memchr(text->data, '\0', text->length))
        return error_set(error, -EINVAL, "%.400s: it holds a NUL; give one pattern on each line",
                         file);
    int status = 0;
    char *rest = text->data + utf8_bom_length(text->data, text->length);
    for (char *line; !status && (line = strsep(&rest, "\n"));) {
        for (size_t end = strlen(line); end && strchr(" \t\r", line[end - 1]);)
            line[--end] = '\0';
        status = tar_exclusions_add(exclusions, line, error);
    }
    return status;
}

bool tar_exclusions_match(const struct buf *exclusions, const char *name)
{
    for (size_t at = 0; at < exclusions->length; at += strlen(exclusions->data + at) + 1) {
        const char *glob = exclusions->data + at;
        if (tar_name_matches(glob + strlen(ANY_DIRECTORY), name) || tar_name_matches(glob, name))
            return true;
    }
    return false;
}

size_t tar_name_length(const char *name)
{
    size_t length = strlen(name);
    while (length > 1 && name[length - 1] == '/')
        length--;
    return length;
}

const char *tar_name_strip(const char *name, uint64_t count)
{
    if (!count)
        return name;
    for (name += strspn(name, "/"); count && *name; count--) {
        name += strcspn(name, "/");
        name += strspn(name, "/");
    }
    return *name ? name : NULL;
}

void tar_name_escape(struct buf *out, const char *name)
{
    while (*name) {
        uint32_t code = 0;
        size_t length = utf8_decode(name, strnlen(name, UTF8_MAX_BYTES), &code);
        bool prints = length && code >= ' ' && (code < 0x7f || code >= 0xa0) && code != 0x2028 &&
                      code != 0x2029;
        if (*name == '\\')
            buf_add_string(out, "\\\\");
        else if (prints)
            buf_add(out, name, length);
        else if (*name >= '\a' && *name <= '\r')
            buf_printf(out, "\\%c", ESCAPE_LETTERS[*name - '\a']);
        else
            buf_printf(out, "\\%03o", (unsigned char)*name);
        name += prints ? length : 1;
    }
}

/* `text` follows a backslash. Returns the length of the escape there, or 0 if there is none. */
static size_t read_escape(const char *text, char *byte)
{
    const char *letter = *text ? strchr(ESCAPE_LETTERS, *text) : NULL;
    unsigned value = 0;
    size_t digits = 0;
    for (; digits < 3 && text[digits] >= '0' && text[digits] <= '7'; digits++)
        value = value * 8 + (unsigned)(text[digits] - '0');
    if (letter)
        *byte = (char)('\a' + strlen(ESCAPE_LETTERS) - strlen(letter));
    else if ((char)value)
        *byte = (char)value;
    return letter || *text == '\\' ? 1 : (char)value ? digits : 0;
}

void tar_name_unescape(char *name)
{
    char *out = name;
    while (*name) {
        char byte = *name++;
        if (byte == '\\')
            name += read_escape(name, &byte);
        *out++ = byte;
    }
    *out = '\0';
}
