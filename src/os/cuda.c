#include "os/cuda.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

static struct cuda calls;
static struct error failure;

static void find(void *library, const char *symbol, void *call)
{
    void *found = dlsym(library, symbol);
    memcpy(call, &found, sizeof found);
    if (!found)
        error_format(&failure, "libcuda lacks %s; install a newer NVIDIA driver", symbol);
}

static void load(void)
{
    void *library = dlopen(CUDA_LIBRARY, RTLD_NOW);
    if (!library) {
        error_format(&failure, "cannot load CUDA (%.300s); it comes with NVIDIA's driver",
                     dlerror());
        return;
    }
#define CUDA_FIND(field, symbol, parameters) find(library, #symbol, (void *)&calls.field);
    CUDA_CALLS(CUDA_FIND)
    if (!*failure.text)
        cuda_check(calls.init(0), "start CUDA", &failure);
}

const struct cuda *cuda_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!*failure.text)
        return &calls;
    *error = failure;
    return NULL;
}

int cuda_check(int code, const char *doing, struct error *error)
{
    const char *text = NULL;
    if (!code)
        return 0;
    calls.error_text(code, &text);
    return error_set(error, code == CUDA_OUT_OF_MEMORY ? -ENOMEM : -EIO, "cannot %s: %s (%d)",
                     doing, text ? text : "unknown error", code);
}
