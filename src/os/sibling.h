/* Our programs lie in one folder, and find each other there. */
#pragma once

#include <limits.h>

/* Gives the path of `name` in the folder of the running program. Returns 0 or a negative errno. */
int sibling_path(const char *name, char path[PATH_MAX]);
