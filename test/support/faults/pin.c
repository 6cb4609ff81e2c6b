/*
 * Stands in for the steps of --pin that need CAP_SYS_RESOURCE, which containers often withhold, and
 * records them. The records are files beside the program, because the daemon's helper processes get
 * no environment and so no panel:
 *
 *   calls           if it exists, gets a line for each step of --pin and for each child started
 *   oom_score_adj   takes the place of the file in /proc
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "panel.h"

static atomic_ulong flusher;

static const char *beside_program(char path[PATH_MAX], const char *name)
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - NAME_MAX - 1);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        abort();
    snprintf(slash + 1, NAME_MAX, "%s", name);
    return path;
}

static void note(const char *what, unsigned long value)
{
    char path[PATH_MAX];
    int fd = open(beside_program(path, "calls"), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return;
    if (dprintf(fd, "%s %lu\n", what, value) < 0)
        abort();
    close(fd);
}

static void note_threads(void)
{
    glob_t tasks;
    if (glob("/proc/self/task/*", 0, NULL, &tasks))
        abort();
    note("threads", tasks.gl_pathc);
    globfree(&tasks);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WRAPPED(prctl);
int __wrap_prctl(int option, ...)
{
    va_list arguments;
    va_start(arguments, option);
    unsigned long value = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (option != PR_SET_IO_FLUSHER)
        return __real_prctl(option, value, 0UL, 0UL, 0UL);
    flusher = value;
    note("flusher", value);
    return 0;
}

WRAPPED(mlockall);
int __wrap_mlockall(int flags)
{
    if (flags & MCL_FUTURE)
        note_threads();
    return __real_mlockall(flags);
}

WRAPPED(fopen64);
FILE *__wrap_fopen64(const char *name, const char *mode)
{
    char path[PATH_MAX];
    if (!strcmp(name, "/proc/self/oom_score_adj"))
        name = beside_program(path, "oom_score_adj");
    return __real_fopen64(name, mode);
}

WRAPPED(posix_spawn);
int __wrap_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *files,
                       const posix_spawnattr_t *attributes, char *const arguments[],
                       char *const environment[])
{
    note("child_is_flusher", flusher);
    return __real_posix_spawn(pid, path, files, attributes, arguments, environment);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
