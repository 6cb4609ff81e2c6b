#include "tools/grep/match/syntax/charset.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#define CASED_END 0x20000U /* no later character has a case */

static const char *const class_names[] = {"alnum", "alpha", "blank", "cntrl", "digit", "graph",
                                          "lower", "print", "punct", "space", "upper", "xdigit"};

struct case_pair {
    uint32_t lower, upper;
};

/*
 * Cached tables for the C locale and for UTF-8. Each is made under the lock when first needed, and
 * then never changes.
 */
static struct tables {
    struct buf classes[ARRAY_LEN(class_names)];
    struct buf cases;
} tables[2];
static locale_t unicode;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool charset_load_utf8(void)
{
    pthread_mutex_lock(&lock);
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, UTF8_LOCALE, NULL);
    bool loaded = unicode != NULL;
    pthread_mutex_unlock(&lock);
    return loaded;
}

bool char_is_word(uint32_t code, bool utf8)
{
    if (code < ASCII_END)
        return code == '_' || iswalnum(code);
    return utf8 && code < STRAY_BYTES && iswalnum_l(code, unicode);
}

bool char_is_printable(uint32_t code, bool utf8)
{
    if (code < ASCII_END)
        return iswprint(code);
    return utf8 && code < STRAY_BYTES && charset_load_utf8() && iswprint_l(code, unicode);
}

bool char_is_space(uint32_t code, bool utf8)
{
    if (code < ASCII_END)
        return iswspace(code);
    return utf8 && code < STRAY_BYTES && charset_load_utf8() && iswspace_l(code, unicode);
}

bool char_folds_beyond_ascii(uint32_t code)
{
    if (code < ASCII_END) /* for the dotless i and the long s */
        return towupper(code) == 'I' || towupper(code) == 'S';
    return towupper_l(code, unicode) != code || towlower_l(code, unicode) != code;
}

void charset_add(struct buf *set, uint32_t first, uint32_t last)
{
    struct char_range range = {first, last + 1};
    if (first <= last)
        BUF_PUSH(set, range);
}

static void list_class(struct buf *set, const char *name, bool utf8)
{
    wctype_t type = utf8 ? wctype_l(name, unicode) : wctype(name);
    uint32_t end = utf8 ? STRAY_BYTES : ASCII_END;
    for (uint32_t code = 0; code < end; code++) {
        uint32_t first = code;
        while (code < end && (utf8 ? iswctype_l(code, type, unicode) : iswctype(code, type)))
            code++;
        if (code > first)
            charset_add(set, first, code - 1);
    }
}

static void list_cases(struct buf *cases, bool utf8)
{
    for (uint32_t code = 0; code < (utf8 ? CASED_END : ASCII_END); code++) {
        struct case_pair pair = {code, utf8 ? towupper_l(code, unicode) : towupper(code)};
        if (pair.upper != code)
            BUF_PUSH(cases, pair);
    }
}

/*
 * Fills `table`, if it is empty, with the class `name` or, for NULL, the case pairs. Lack of memory
 * is recorded in `set->failed`.
 */
static bool need(struct buf *table, const char *name, bool utf8, struct buf *set)
{
    pthread_mutex_lock(&lock);
    if (!table->length && name)
        list_class(table, name, utf8);
    else if (!table->length)
        list_cases(table, utf8);
    if (table->failed) {
        buf_free(table);
        set->failed = true;
    }
    pthread_mutex_unlock(&lock);
    return !set->failed;
}

bool charset_add_class(struct buf *set, const char *name, bool utf8)
{
    for (size_t i = 0; i < ARRAY_LEN(class_names); i++) {
        struct buf *table = &tables[utf8].classes[i];
        if (strcmp(name, class_names[i]) != 0)
            continue;
        if (need(table, name, utf8, set))
            buf_add(set, table->data, table->length);
        return true;
    }
    return false;
}

void charset_add_words(struct buf *set, bool utf8)
{
    charset_add_class(set, "alnum", utf8);
    charset_add(set, '_', '_');
}

static int compare_ranges(const void *a, const void *b)
{
    const struct char_range *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

void charset_sort(struct buf *set)
{
    struct char_range *ranges = BUF_ITEMS(set, struct char_range);
    size_t count = BUF_COUNT(set, struct char_range), last = 0;
    if (count < 2)
        return;
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    for (size_t i = 1; i < count; i++) {
        if (ranges[i].start > ranges[last].end)
            ranges[++last] = ranges[i];
        else if (ranges[i].end > ranges[last].end)
            ranges[last].end = ranges[i].end;
    }
    buf_truncate(set, (last + 1) * sizeof *ranges);
}

/* Looks in the first `count` ranges, which are sorted. */
static bool holds(const struct buf *set, size_t count, uint32_t code)
{
    const struct char_range *ranges = BUF_ITEMS(set, struct char_range);
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].end <= code)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && ranges[low].start <= code;
}

void charset_fold(struct buf *set, bool utf8)
{
    struct buf *cases = &tables[utf8].cases;
    if (!need(cases, NULL, utf8, set))
        return;
    const struct case_pair *pairs = BUF_ITEMS(cases, struct case_pair);
    /* Up and then down, since several characters may share an upper case. */
    for (int down = 0; down < 2; down++) {
        charset_sort(set);
        size_t count = BUF_COUNT(set, struct char_range);
        for (size_t i = 0; i < BUF_COUNT(cases, struct case_pair); i++) {
            uint32_t other = down ? pairs[i].lower : pairs[i].upper;
            if (holds(set, count, down ? pairs[i].upper : pairs[i].lower))
                charset_add(set, other, other);
        }
    }
}

void charset_negate(struct buf *set, bool utf8)
{
    uint32_t next = 0, end = utf8 ? STRAY_BYTES : BYTE_VALUES;
    struct buf others = {.failed = set->failed};
    charset_sort(set);
    const struct char_range *ranges = BUF_ITEMS(set, struct char_range);
    for (size_t i = 0; i < BUF_COUNT(set, struct char_range) && ranges[i].start < end; i++) {
        if (ranges[i].start > next)
            charset_add(&others, next, ranges[i].start - 1);
        next = ranges[i].end;
    }
    charset_add(&others, next, end - 1);
    buf_free(set);
    *set = others;
}
