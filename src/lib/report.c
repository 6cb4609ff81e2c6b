#include "lib/report.h"

#include <string.h>

static _Thread_local struct error last_error, last_reason;
static _Thread_local enum vramfs_path last_path;

int64_t report_result(int64_t status, const struct error *error)
{
    if (status < 0)
        last_error = *error;
    return status;
}

void report_path(enum vramfs_path path, const char *reason)
{
    size_t length = strnlen(reason, sizeof last_reason.text - 1);
    memcpy(last_reason.text, reason, length);
    last_reason.text[length] = '\0';
    last_path = path;
}

const char *vramfs_version(void)
{
    return VRAMFS_VERSION;
}

const char *vramfs_error(void)
{
    return last_error.text;
}

enum vramfs_path vramfs_last_path(void)
{
    return last_path;
}

const char *vramfs_last_path_reason(void)
{
    return last_reason.text;
}
