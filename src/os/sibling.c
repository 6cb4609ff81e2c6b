#include "os/sibling.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int sibling_path(const char *name, char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return length < 0 ? -errno : -ENOENT;
    if (strlen(name) >= (size_t)(path + PATH_MAX - (slash + 1)))
        return -ENAMETOOLONG;
    memcpy(slash + 1, name, strlen(name) + 1);
    return 0;
}
