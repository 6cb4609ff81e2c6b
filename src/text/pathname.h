/* Questions about a path that its text alone answers. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Whether `path` is `directory` or is below it. Both are absolute and resolved. */
static inline bool pathname_lies_in(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") ? strlen(directory) : 0;
    return !strncmp(path, directory, length) && (!path[length] || path[length] == '/');
}
