#include "cmd/mount/helper_common.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/fs.h"

#define MAX_KEY_BYTES 64

FILE *helper_open_stats(const char *mountpoint)
{
    char path[PATH_MAX + sizeof "/" FS_CONTROL_NAME "/stats"];
    snprintf(path, sizeof path, "%s/" FS_CONTROL_NAME "/stats", mountpoint);
    return fopen(path, "re");
}

bool helper_find_line(FILE *stats, const char *start, char *rest, size_t room)
{
    char line[MAX_KEY_BYTES + PATH_MAX];
    size_t length = strlen(start);
    rewind(stats);
    while (fgets(line, sizeof line, stats)) {
        if (strncmp(line, start, length) != 0)
            continue;
        if (room)
            snprintf(rest, room, "%.*s", (int)strcspn(line + length, "\n"), line + length);
        return true;
    }
    return false;
}

int helper_run_program(const char *program, char *const arguments[], int *wait_status)
{
    pid_t child;
    int code = posix_spawnp(&child, program, NULL, NULL, arguments, environ);
    *wait_status = -1;
    if (!code)
        TEMP_FAILURE_RETRY(waitpid(child, wait_status, 0));
    return -code;
}
