/*
 * Characters and sets of them. In the C locale a character is a byte. In UTF-8 it is a code point
 * or a stray byte, which is one that belongs to no valid sequence and has the code STRAY_BYTES +
 * byte.
 *
 * A set is a buffer of struct char_range. Lack of memory shows in its `failed`.
 */
#pragma once

#include "base/buf.h"
#include "text/utf8.h"

#define ASCII_END 0x80U
#define BYTE_VALUES 256U
#define STRAY_BYTES 0x110000U
#define CHARS_END (STRAY_BYTES + BYTE_VALUES)

#define UTF8_LOCALE "C.UTF-8"

struct char_range {
    uint32_t start, end;
};

/* Needed once before any use of UTF-8 below. False if the host lacks UTF8_LOCALE. */
bool charset_load_utf8(void);

/* Reads the character at `*at`, which is before `length`, and moves past it. */
static inline uint32_t char_next(const char *text, size_t length, size_t *at, bool utf8)
{
    uint32_t code = (uint8_t)text[*at];
    size_t bytes = utf8 && code >= ASCII_END ? utf8_decode(text + *at, length - *at, &code) : 1;
    *at += bytes ? bytes : 1;
    return bytes ? code : STRAY_BYTES + code;
}

/* Reads the character that ends at `*at`, which is not 0, and moves to its start. */
static inline uint32_t char_before(const char *text, size_t *at, bool utf8)
{
    uint32_t code = (uint8_t)text[--*at], whole;
    if (!utf8 || code < ASCII_END)
        return code;
    for (size_t more = 1; more < UTF8_MAX_BYTES && more <= *at; more++) {
        if (utf8_decode(text + *at - more, more + 1, &whole) == more + 1) {
            *at -= more;
            return whole;
        }
    }
    return STRAY_BYTES + code;
}

/* A letter, a digit or an underscore. */
bool char_is_word(uint32_t code, bool utf8);

/* Both load the UTF-8 locale if they need it. If that is missing, only ASCII counts. */
bool char_is_printable(uint32_t code, bool utf8);
bool char_is_space(uint32_t code, bool utf8);

/* In UTF-8: whether the character has another case, and either of the two takes several bytes. */
bool char_folds_beyond_ascii(uint32_t code);

void charset_add(struct buf *set, uint32_t first, uint32_t last);

/* Adds a class such as "alpha". False if there is none of that name. */
bool charset_add_class(struct buf *set, const char *name, bool utf8);
void charset_add_words(struct buf *set, bool utf8);

/* Sorts and joins the ranges. */
void charset_sort(struct buf *set);

/* For -i: adds every character that has the same upper case as a member of the set. */
void charset_fold(struct buf *set, bool utf8);

/* Replaces the set with its complement, which never includes stray bytes. */
void charset_negate(struct buf *set, bool utf8);
