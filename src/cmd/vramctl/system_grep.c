#include "cmd/vramctl/system_grep.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/grep/options.h"

#define TRIED_VARIABLE "VRAMFS_GREPS_TRIED"
#define USUAL_FOLDERS "/usr/bin:/bin"

static bool is_program(const char *path)
{
    struct stat st;
    return !stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK);
}

/* Finds the grep in a list of folders that comes after `skip` others. */
static bool find_in(const char *folders, unsigned long *skip, struct buf *path)
{
    for (const char *next = folders; next;) {
        size_t length = strcspn(next, ":");
        buf_truncate(path, 0);
        buf_printf(path, "%.*s%s/grep", (int)length, next, length ? "" : ".");
        if (!path->failed && is_program(path->data) && !(*skip)--)
            return true;
        next = next[length] ? next + length + 1 : NULL;
    }
    return false;
}

int system_grep_find(struct buf *path, struct error *error)
{
    const char *note = getenv(TRIED_VARIABLE);
    unsigned long skip = note ? strtoul(note, NULL, 10) : 0;
    char tried[24];
    snprintf(tried, sizeof tried, "%lu", skip + 1);
    if (find_in(getenv("PATH"), &skip, path) || find_in(USUAL_FOLDERS, &skip, path))
        return setenv(TRIED_VARIABLE, tried, true) ? error_no_memory(error) : 0;
    return path->failed ? error_no_memory(error)
                        : error_set(error, -ENOENT, "this search needs GNU grep; install it");
}

static int set(const char *variable, const char *value)
{
    return setenv(variable, value, true) ? -ENOMEM : 1;
}

int system_grep_absorb(int key, const char *value)
{
    switch (key) {
    case GREP_KEY_LOCALE:
        return set("LC_ALL", grep_locale_is_utf8(value) ? "C.UTF-8" : value);
    case GREP_KEY_PALETTE:
        return set("GREP_COLORS", value);
    case GREP_KEY_MATCH_COLOR:
        return set("GREP_COLOR", value);
    default:
        return key == GREP_KEY_TERMINAL || key == GREP_KEY_ERROR_TERMINAL ||
               key == GREP_KEY_DECOMPRESS;
    }
}
