/*
 * The daemon, linked so that these stand between its own code and libc; libfuse and the driver are
 * not affected. It reports to files beside the program, since its helpers get no environment:
 *
 *   allocations     a line for each call that takes host memory
 *   calls           a line for each step of --pin, and for each child started
 *   oom_score_adj   stands in for the file in /proc
 *
 * The rights that --pin needs are often withheld, so being an I/O flusher is only pretended too.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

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

static void note(const char *file, const char *what, unsigned long value)
{
    char path[PATH_MAX];
    int fd = open(beside_program(path, file), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || dprintf(fd, "%s %lu\n", what, value) < 0)
        abort();
    close(fd);
}

static void note_threads(void)
{
    glob_t tasks;
    if (glob("/proc/self/task/*", 0, NULL, &tasks))
        abort();
    note("calls", "threads", tasks.gl_pathc);
    globfree(&tasks);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name
#define COUNT(type, name, parameters, arguments, size)                                             \
    DECLARE(name);                                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        note("allocations", #name, size);                                                          \
        return __real_##name arguments;                                                            \
    }

/* clang-format off */
COUNT(void *, malloc, (size_t size), (size), size)
COUNT(void *, calloc, (size_t count, size_t size), (count, size), count * size)
COUNT(void *, realloc, (void *old, size_t size), (old, size), size)
COUNT(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), size)
COUNT(char *, strdup, (const char *text), (text), strlen(text))
COUNT(char *, strndup, (const char *text, size_t size), (text, size), size)
COUNT(void *, mmap64, (void *at, size_t size, int access, int flags, int fd, off64_t offset),
      (at, size, access, flags, fd, offset), size)
COUNT(int, pthread_create,
      (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *argument),
      (thread, how, run, argument), 0)
/* clang-format on */

DECLARE(prctl);
int __wrap_prctl(int option, ...)
{
    va_list arguments;
    va_start(arguments, option);
    unsigned long value = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (option != PR_SET_IO_FLUSHER)
        return __real_prctl(option, value, 0UL, 0UL, 0UL);
    flusher = value;
    note("calls", "flusher", value);
    return 0;
}

DECLARE(mlockall);
int __wrap_mlockall(int flags)
{
    if (flags & MCL_FUTURE)
        note_threads();
    return __real_mlockall(flags);
}

DECLARE(fopen64);
FILE *__wrap_fopen64(const char *name, const char *mode)
{
    char path[PATH_MAX];
    if (!strcmp(name, "/proc/self/oom_score_adj"))
        name = beside_program(path, "oom_score_adj");
    return __real_fopen64(name, mode);
}

DECLARE(posix_spawn);
int __wrap_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *files,
                       const posix_spawnattr_t *attributes, char *const arguments[],
                       char *const environment[])
{
    note("calls", "child_is_flusher", flusher);
    return __real_posix_spawn(pid, path, files, attributes, arguments, environment);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
