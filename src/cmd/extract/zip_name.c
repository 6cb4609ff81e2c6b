/*
 * A name that is not UTF-8 is read as code page 437, which loses no byte. In Shift JIS, GBK and
 * Big5 the second byte of a character may be that of a backslash, and is then no separator.
 */
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "cmd/extract/zip.h"
#include "text/utf8.h"

#define MOST_UTF8_PER_BYTE 3

enum {
    SHIFT_JIS,
    GBK,
    BIG5,
    CP437
};

/* Fails with -EILSEQ if the name is not valid in that code page. `out` starts empty. */
static int decode(unsigned page, const struct buf *name, struct buf *out)
{
    static const char *const pages[] = {"CP932", "CP936", "CP950", "CP437"};
    static iconv_t converters[ARRAY_LEN(pages)]; /* kept, since opening one loads a module */
    if (!converters[page])
        converters[page] = iconv_open("UTF-8", pages[page]);
    if ((intptr_t)converters[page] == -1)
        return errno == ENOMEM ? -ENOMEM : -ENOTSUP;
    size_t left = name->length, room = left * MOST_UTF8_PER_BYTE;
    char *from = name->data, *to = buf_extend(out, room);
    if (!to)
        return -ENOMEM;
    iconv(converters[page], &from, &left, &to, &room);
    buf_truncate(out, out->length - room);
    return left ? -EILSEQ : 0;
}

static bool is_utf8(const struct buf *name)
{
    return utf8_valid_prefix(buf_string(name), name->length) == name->length;
}

int zip_names_survey(struct zip_names *names, const struct buf *name)
{
    int status = 0;
    names->slashes |= strchr(buf_string(name), '/') != NULL;
    for (unsigned page = 0; !status && page < CP437 && !is_utf8(name); page++) {
        struct buf decoded = {0};
        if ((status = decode(page, name, &decoded)) == -EILSEQ) {
            names->ruled_out |= 1U << page;
            status = 0;
        }
        buf_free(&decoded);
    }
    return status;
}

static bool starts_pair(const struct zip_names *names, uint8_t byte)
{
    if (byte < 0x81)
        return false;
    if (!(names->ruled_out & 1U << SHIFT_JIS))
        return byte < 0xa0 || byte >= 0xe0; /* between them lie katakana of one byte */
    return !(names->ruled_out & 1U << GBK) || !(names->ruled_out & 1U << BIG5);
}

/*
 * Turns backslashes that are separators into slashes. `legacy` means that the name is not UTF-8.
 *
 * GBK accepts nearly any pair of bytes, so one high byte between a Latin letter and a backslash is
 * taken for an accented letter, not for half of a pair. If the writer is known to separate with
 * slashes, no encoding need be guessed: a backslash after a high byte always stays.
 */
static void turn_backslashes(const struct zip_names *names, struct buf *name, bool legacy)
{
    bool after_letter = false;
    for (size_t i = 0; i < name->length; i++) {
        uint8_t byte = (uint8_t)name->data[i];
        bool before_backslash = name->data[i + 1] == '\\';
        if (byte == '\\')
            name->data[i] = '/';
        else if (legacy && names->slashes)
            i += byte >= 0x81 && before_backslash;
        else if (legacy && starts_pair(names, byte))
            i += !(after_letter && before_backslash);
        after_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
    }
}

int zip_names_convert(const struct zip_names *names, struct buf *name)
{
    bool legacy = !is_utf8(name);
    turn_backslashes(names, name, legacy);
    if (!legacy)
        return 0;
    struct buf decoded = {0};
    int status = decode(CP437, name, &decoded);
    buf_free(status ? &decoded : name);
    if (!status)
        *name = decoded;
    return status;
}
