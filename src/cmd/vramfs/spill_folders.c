#include "cmd/vramfs/spill_folders.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/pathname.h"

static bool is_absolute(const char *path)
{
    return path && *path == '/';
}

/* Leaves out a folder that does not exist, or that the mount will cover. */
static bool add_default(char **folders, const char *path, const char *mountpoint)
{
    char *real = realpath(path, NULL);
    if (!real)
        return errno != ENOMEM;
    while (*folders)
        folders++;
    if (pathname_lies_in(real, mountpoint))
        free(real);
    else
        *folders = real;
    return true;
}

int spill_folders_choose(const char *given, const char *mountpoint, char *folders[4],
                         struct error *error)
{
    if (*given) {
        if ((*folders = realpath(given, NULL)))
            return 0;
        int cause = errno;
        return error_set(error, -cause, "cannot spill to %.400s: %s; give a folder that exists",
                         given, strerror(cause));
    }
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *in_home = NULL;
    if (is_absolute(home) && asprintf(&in_home, "%s/.cache", home) < 0)
        return error_no_memory(error);
    bool added = (!is_absolute(cache) || add_default(folders, cache, mountpoint)) &&
                 (!in_home || add_default(folders, in_home, mountpoint)) &&
                 add_default(folders, "/var/tmp", mountpoint);
    free(in_home);
    return added ? 0 : error_no_memory(error);
}
