/* Another party's library, which a test preloads beside that of `vramctl run`, or loads later. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* With the wrong meaning of RTLD_NEXT, a neighbour finds itself or skips the one after it. */
pid_t getppid(void)
{
    static int calls;
    if (calls++)
        abort();
    __typeof__(getppid) *next = dlsym(RTLD_NEXT, "getppid");
    dprintf(STDOUT_FILENO, "getppid ");
    return next();
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int madvise(void *address, size_t length, int advice)
{
    __typeof__(madvise) *next = dlsym(RTLD_NEXT, "madvise");
    if (advice == MADV_WILLNEED)
        dprintf(STDOUT_FILENO, "madvise ");
    return next(address, length, advice);
}

/* In a library that was loaded with RTLD_LOCAL, RTLD_DEFAULT includes that library. */
int finds_itself(void);
int finds_itself(void)
{
    return dlsym(RTLD_DEFAULT, "finds_itself") != NULL;
}
