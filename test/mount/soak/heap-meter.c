/*
 * Preloaded into a program that has a sanitizer, it keeps a line "Heap: KIB" in $HEAP_FILE: what
 * the program has allocated and not freed. In any other it does nothing.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t (*allocated_bytes)(void);
static int heap_file;

static void *keep_line(void *unused)
{
    while (lseek(heap_file, 0, SEEK_SET) == 0 &&
           dprintf(heap_file, "Heap: %20zu\n", allocated_bytes() / 1024) > 0)
        usleep(250000);
    abort();
    return unused;
}

__attribute__((constructor)) static void start_meter(void)
{
    const char *path = getenv("HEAP_FILE");
    allocated_bytes = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    if (!path || !allocated_bytes)
        return;
    /* Signals are for the program's own threads. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    heap_file = open(path, O_WRONLY | O_CLOEXEC);
    if (heap_file < 0 || pthread_sigmask(SIG_SETMASK, &all, &before) ||
        pthread_create(&thread, NULL, keep_line, NULL) || pthread_detach(thread) ||
        pthread_sigmask(SIG_SETMASK, &before, NULL))
        abort();
}
