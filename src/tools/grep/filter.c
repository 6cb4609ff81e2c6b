#include "tools/grep/filter.h"

#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"

static locale_t utf8_locale; /* 0 if it is not installed, which leaves names to be read as bytes */

static void open_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Most globs end in plain text, which rules out most names sooner than fnmatch() does. */
static bool ends_differ(const char *glob, size_t glob_length, const char *name, size_t length)
{
    while (glob_length && length) {
        char byte = glob[--glob_length];
        if (byte == '*' || byte == '?' || byte == ']' || byte == '\\')
            return false;
        if (byte != name[--length])
            return true;
    }
    return false;
}

/* A glob may match the whole name, or any tail of it that follows a slash. */
static bool glob_matches(const char *glob, const char *name, uint64_t deadline)
{
    if (!fnmatch(glob, name, 0))
        return true;
    for (const char *at = name; (at = strchr(at, '/')) && clock_now() <= deadline;)
        if (*++at != '/' && !fnmatch(glob, at, 0))
            return true;
    return false;
}

/*
 * The last glob that matches decides. If none does, the name is admitted unless the first glob is
 * an --include.
 */
static bool globs_admit(const struct buf *globs, const char *name, bool directory,
                        uint64_t deadline)
{
    bool admitted = true, first = true;
    size_t name_length = strlen(name);
    for (size_t at = 0, length; at < globs->length; at += length + 1) {
        const char *item = globs->data + at;
        length = strlen(item);
        if (directory != (*item == GREP_GLOB_EXCLUDE_DIR))
            continue;
        bool includes = *item == GREP_GLOB_INCLUDE;
        if (first)
            admitted = !includes;
        first = false;
        if (admitted != includes && !ends_differ(item + 1, length - 1, name, name_length) &&
            glob_matches(item + 1, name, deadline))
            admitted = includes;
    }
    return admitted;
}

bool grep_filter_admits(const struct grep_options *options, const char *name, bool directory,
                        bool operand, uint64_t deadline)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (directory && options->skip_directories)
        return false;
    if (!options->globs.length || (operand && !*name)) /* the "." that -r implies */
        return true;
    if (options->utf8)
        pthread_once(&once, open_utf8_locale);
    locale_t before = uselocale(options->utf8 ? utf8_locale : (locale_t)0);
    bool admitted = globs_admit(&options->globs, name, directory, deadline);
    uselocale(before);
    return admitted;
}
