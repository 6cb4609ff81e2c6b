#include "tools/hash/options_line.h"

#include <string.h>

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define XXHSUM_PREFIX "XXH3_"
#define XXHSUM_REVERSED "_LE"

static bool skip_prefix(char **text, const char *prefix)
{
    bool found = !strncmp(*text, prefix, strlen(prefix));
    if (found)
        *text += strlen(prefix);
    return found;
}

static enum hash_algorithm take_tag(char **text)
{
    if (skip_prefix(text, "SHA2-256")) /* OpenSSL's */
        return HASH_SHA256;
    if (skip_prefix(text, "SHA2-512"))
        return HASH_SHA512;
    const char *tag = *text;
    *text += strcspn(tag, " (_");
    return hash_algorithm_find(tag, (size_t)(*text - tag));
}

static bool split_tagged(char *text, struct hash_line *line)
{
    enum hash_algorithm algorithm = take_tag(&text);
    bool reversed = skip_prefix(&text, XXHSUM_REVERSED);
    skip_prefix(&text, " ");
    char *close = strrchr(text, ')');
    if (algorithm == HASH_ALGORITHM_COUNT || *text != '(' || !close)
        return false;
    char *digits = close + 1 + strspn(close + 1, BLANKS);
    if (!skip_prefix(&digits, "="))
        return false;
    digits += strspn(digits, BLANKS);
    *close = '\0';
    *line = (struct hash_line){algorithm, reversed, digits, strspn(digits, HEX_DIGITS), text + 1};
    digits += line->digit_count;
    return !digits[strspn(digits, BLANKS)];
}

static bool split_plain(char *text, struct hash_line *line)
{
    *line = (struct hash_line){
        .algorithm = skip_prefix(&text, XXHSUM_PREFIX) ? HASH_XXH3 : HASH_ALGORITHM_COUNT};
    line->digits = text;
    line->digit_count = strspn(text, HEX_DIGITS);
    text += line->digit_count;
    if (!strspn(text, BLANKS))
        return false;
    text++;
    /* BSD's `sha256 -r` leaves out the mark for text or binary. */
    line->name = text + ((*text == ' ' || *text == '*') && text[1]);
    return true;
}

static bool unescape(char *name)
{
    char *to = name;
    for (const char *from = name; *from; from++) {
        char byte = *from;
        if (byte == '\\') {
            byte = *++from;
            if (byte != '\\' && byte != 'n' && byte != 'r')
                return false;
            if (byte != '\\')
                byte = byte == 'n' ? '\n' : '\r';
        }
        *to++ = byte;
    }
    *to = '\0';
    return true;
}

bool hash_line_split(char *text, struct hash_line *line)
{
    text += strspn(text, BLANKS);
    bool escaped = skip_prefix(&text, "\\");
    return (split_tagged(text, line) || split_plain(text, line)) && *line->name &&
           (!escaped || unescape(line->name));
}
