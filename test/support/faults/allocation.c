/* Fails the calls that take host memory, as the panel says: the daemon's own, and Jansson's. */
#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "panel.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define SHIM(type, name, parameters, arguments, failure)                                           \
    WRAPPED(name);                                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (!fault_strikes(FAULT_ALLOCATION))                                                      \
            return __real_##name arguments;                                                        \
        errno = ENOMEM;                                                                            \
        return failure;                                                                            \
    }

/* clang-format off */
SHIM(void *, malloc, (size_t size), (size), NULL)
SHIM(void *, calloc, (size_t count, size_t size), (count, size), NULL)
SHIM(void *, realloc, (void *old, size_t size), (old, size), NULL)
SHIM(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), NULL)
SHIM(char *, strdup, (const char *text), (text), NULL)
SHIM(char *, strndup, (const char *text, size_t size), (text, size), NULL)
SHIM(char *, realpath, (const char *path, char *real), (path, real), NULL)
SHIM(void *, mmap64, (void *at, size_t size, int access, int flags, int fd, off64_t offset),
     (at, size, access, flags, fd, offset), MAP_FAILED)
SHIM(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *argument),
     (thread, how, run, argument), EAGAIN)
/* clang-format on */

__attribute__((format(printf, 2, 3))) int __wrap_asprintf(char **text, const char *format, ...);
int __wrap_asprintf(char **text, const char *format, ...)
{
    if (fault_strikes(FAULT_ALLOCATION))
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

__attribute__((constructor)) static void shim_jansson(void)
{
    json_set_alloc_funcs(__wrap_malloc, free);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
