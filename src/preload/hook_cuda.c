/*
 * Replaces the CUDA driver's copies to the device, and its calls that depend on free memory.
 *
 * A program reaches a driver function in one of three ways: by linking to libcuda, by dlsym(), or
 * by cuGetProcAddress(). CUDA's runtime, whether linked statically or not, takes the last two, so
 * its calls need no hooks of their own. Each way has its own wrapper and remembers its own
 * original, since another interposer may sit on one way and use another to reach the driver.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "os/cuda.h"
#include "preload/copy.h"
#include "preload/export.h"
#include "preload/old_libc.h"
#include "preload/staging.h"

#define NOT_INITIALIZED 3 /* CUDA's error, for a process with no driver */

/* Flags of cuGetProcAddress, which are also the handles of those two default streams. */
#define LEGACY 1
#define PER_THREAD 2

/* The parameters of each kind of function, and the arguments that pass them on. */
#define PARAMETERS_COPY uint64_t to, uint64_t from, size_t bytes
#define ARGUMENTS_COPY to, from, bytes
#define PARAMETERS_COPY_ASYNC PARAMETERS_COPY, void *stream
#define ARGUMENTS_COPY_ASYNC ARGUMENTS_COPY, stream
#define PARAMETERS_ALLOC void *out, size_t bytes
#define ARGUMENTS_ALLOC out, bytes
#define PARAMETERS_ALLOC_ASYNC PARAMETERS_ALLOC, void *stream
#define ARGUMENTS_ALLOC_ASYNC ARGUMENTS_ALLOC, stream
#define PARAMETERS_ALLOC_FROM_POOL PARAMETERS_ALLOC, void *pool, void *stream
#define ARGUMENTS_ALLOC_FROM_POOL ARGUMENTS_ALLOC, pool, stream
#define PARAMETERS_ALLOC_PITCH void *out, size_t *pitch, size_t width, size_t height, unsigned unit
#define ARGUMENTS_ALLOC_PITCH out, pitch, width, height, unit
#define PARAMETERS_CREATE PARAMETERS_ALLOC, const void *properties, uint64_t flags
#define ARGUMENTS_CREATE ARGUMENTS_ALLOC, properties, flags
#define PARAMETERS_INFO size_t *free_bytes, size_t *total_bytes
#define ARGUMENTS_INFO free_bytes, total_bytes
#define PARAMETERS_LOOKUP const char *name, void **function, int version, uint64_t flags
#define ARGUMENTS_LOOKUP name, function, version, flags
#define PARAMETERS_LOOKUP_V2 PARAMETERS_LOOKUP, int *found
#define ARGUMENTS_LOOKUP_V2 ARGUMENTS_LOOKUP, found

/*
 * A row has the exported symbol; the name, version and flag for which cuGetProcAddress gives that
 * function; its kind; and the macro that makes the body of its wrapper.
 */
#define HOOKS(X)                                                                                   \
    X(cuMemcpyHtoD_v2, cuMemcpyHtoD, 3020, LEGACY, COPY, TO_DEVICE)                                \
    X(cuMemcpyHtoD_v2_ptds, cuMemcpyHtoD, 7000, PER_THREAD, COPY, TO_DEVICE)                       \
    X(cuMemcpy, cuMemcpy, 4000, LEGACY, COPY, ANY_DIRECTION)                                       \
    X(cuMemcpy_ptds, cuMemcpy, 7000, PER_THREAD, COPY, ANY_DIRECTION)                              \
    X(cuMemcpyHtoDAsync_v2, cuMemcpyHtoDAsync, 3020, LEGACY, COPY_ASYNC, TO_DEVICE)                \
    X(cuMemcpyHtoDAsync_v2_ptsz, cuMemcpyHtoDAsync, 7000, PER_THREAD, COPY_ASYNC, TO_DEVICE)       \
    X(cuMemcpyAsync, cuMemcpyAsync, 4000, LEGACY, COPY_ASYNC, ANY_DIRECTION)                       \
    X(cuMemcpyAsync_ptsz, cuMemcpyAsync, 7000, PER_THREAD, COPY_ASYNC, ANY_DIRECTION)              \
    X(cuMemAlloc_v2, cuMemAlloc, 3020, LEGACY, ALLOC, RETRY)                                       \
    X(cuMemAllocPitch_v2, cuMemAllocPitch, 3020, LEGACY, ALLOC_PITCH, RETRY)                       \
    X(cuMemCreate, cuMemCreate, 10020, LEGACY, CREATE, RETRY)                                      \
    X(cuMemAllocAsync, cuMemAllocAsync, 11020, LEGACY, ALLOC_ASYNC, RETRY)                         \
    X(cuMemAllocAsync_ptsz, cuMemAllocAsync, 11020, PER_THREAD, ALLOC_ASYNC, RETRY)                \
    X(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, 11020, LEGACY, ALLOC_FROM_POOL, RETRY)     \
    X(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync, 11020, PER_THREAD, ALLOC_FROM_POOL,   \
      RETRY)                                                                                       \
    X(cuMemGetInfo_v2, cuMemGetInfo, 3020, LEGACY, INFO, ADD_RECLAIMABLE)                          \
    X(cuGetProcAddress, cuGetProcAddress, 11030, LEGACY, LOOKUP, WRAP_RESULT)                      \
    X(cuGetProcAddress_v2, cuGetProcAddress, 12000, LEGACY, LOOKUP_V2, WRAP_RESULT)

#define STREAM_COPY NULL
#define STREAM_COPY_ASYNC stream

#define TRY_COPY(kind, flag, any_direction)                                                        \
    struct copy copy = {to, from, bytes, or_default(STREAM_##kind, flag), any_direction};          \
    return copy_on_device(copy) ? 0 : original(ARGUMENTS_##kind)
#define TO_DEVICE(kind, flag) TRY_COPY(kind, flag, false)
#define ANY_DIRECTION(kind, flag) TRY_COPY(kind, flag, true)

#define RETRY(kind, flag)                                                                          \
    int code = original(ARGUMENTS_##kind);                                                         \
    if (code == CUDA_OUT_OF_MEMORY && staging_suspend()) {                                         \
        code = original(ARGUMENTS_##kind);                                                         \
        staging_resume();                                                                          \
    }                                                                                              \
    return code

#define ADD_RECLAIMABLE(kind, flag)                                                                \
    int code = original(ARGUMENTS_##kind);                                                         \
    if (!code && free_bytes)                                                                       \
        *free_bytes += copy_reclaimable_bytes();                                                   \
    return code

#define WRAP_RESULT(kind, flag)                                                                    \
    int code = original(ARGUMENTS_##kind);                                                         \
    if (!code && name && function && *function)                                                    \
        *function = wrap_looked_up((lookup_function *)(void *)original, name, *function);          \
    return code

enum way {
    LINKED,
    BY_DLSYM,
    BY_LOOKUP,
    WAY_COUNT,
};

/* The first form of cuGetProcAddress has no last parameter, and ignores the argument. */
typedef int lookup_function(PARAMETERS_LOOKUP_V2);

static void *wrap_looked_up(lookup_function *lookup, const char *name, void *function);
static void *linked_original(void *_Atomic *cache, const char *symbol, int load_flags);

static void *or_default(void *stream, uintptr_t flag)
{
    return stream ? stream : (void *)flag; /* NOLINT(performance-no-int-to-ptr) */
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_WRAPPERS(symbol, name, version, flag, kind, body)                                   \
    static void *_Atomic originals_##symbol[WAY_COUNT];                                            \
    static int wrap_##symbol(int (*original)(PARAMETERS_##kind), PARAMETERS_##kind)                \
    {                                                                                              \
        if (!original)                                                                             \
            return NOT_INITIALIZED;                                                                \
        body(kind, flag);                                                                          \
    }                                                                                              \
    EXPORT int symbol(PARAMETERS_##kind);                                                          \
    EXPORT int symbol(PARAMETERS_##kind)                                                           \
    {                                                                                              \
        return wrap_##symbol(linked_original(&originals_##symbol[LINKED], #symbol, 0),             \
                             ARGUMENTS_##kind);                                                    \
    }                                                                                              \
    static int by_dlsym_##symbol(PARAMETERS_##kind)                                                \
    {                                                                                              \
        return wrap_##symbol(originals_##symbol[BY_DLSYM], ARGUMENTS_##kind);                      \
    }                                                                                              \
    static int by_lookup_##symbol(PARAMETERS_##kind)                                               \
    {                                                                                              \
        return wrap_##symbol(originals_##symbol[BY_LOOKUP], ARGUMENTS_##kind);                     \
    }
HOOKS(DEFINE_WRAPPERS)
/* NOLINTEND(bugprone-macro-parentheses) */

#define LIST_HOOK(symbol, name, version, flag, kind, body)                                         \
    {#symbol,                                                                                      \
     #name,                                                                                        \
     version,                                                                                      \
     flag,                                                                                         \
     originals_##symbol,                                                                           \
     {symbol, by_dlsym_##symbol, by_lookup_##symbol}},
static const struct hook {
    const char *symbol, *name;
    int version;
    uint64_t flag;
    void *_Atomic *originals;
    void *wrappers[WAY_COUNT];
} hooks[] = {HOOKS(LIST_HOOK)};

/* A wrapper stands for one function. If the same way gives another later, that is left alone. */
static void *wrap(const struct hook *hook, enum way way, void *function)
{
    void *known = NULL;
    bool own = false;
    for (enum way other = 0; other < WAY_COUNT; other++)
        own |= function == hook->wrappers[other];
    if (own || !function)
        return function;
    return atomic_compare_exchange_strong(&hook->originals[way], &known, function) ||
                   known == function
               ? hook->wrappers[way]
               : function;
}

/*
 * A name stands for different functions, with other parameters, in different versions of CUDA. The
 * one that the program got is ours to wrap only if the driver gives it for a row's version too.
 */
static void *wrap_looked_up(lookup_function *lookup, const char *name, void *function)
{
    for (const struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++) {
        void *known = NULL;
        if (!strcmp(name, hook->name) && !lookup(name, &known, hook->version, hook->flag, NULL) &&
            known == function)
            return wrap(hook, BY_LOOKUP, function);
    }
    return function;
}

typedef void *dlsym_function(void *handle, const char *name);

static dlsym_function *real_dlsym(void)
{
    static dlsym_function *_Atomic found;
    if (!found)
        found = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return found;
}

void *next_definition(void *_Atomic *cache, const char *name)
{
    if (!*cache)
        *cache = real_dlsym()(RTLD_NEXT, name);
    return *cache;
}

/*
 * RTLD_NEXT does not see a libcuda that came with a plug-in or a Python module. The caller may also
 * have meant a stub in its own library, which would have loaded the driver.
 */
static void *linked_original(void *_Atomic *cache, const char *symbol, int load_flags)
{
    void *driver = *cache || next_definition(cache, symbol)
                       ? NULL
                       : dlopen(CUDA_LIBRARY, RTLD_LAZY | load_flags);
    if (driver)
        *cache = real_dlsym()(driver, symbol);
    return *cache;
}

/* A sanitizer's runtime calls dlsym() before its own strcmp() works. */
static const struct hook *find_hook(const char *symbol)
{
    if (symbol[0] == 'c' && symbol[1] == 'u')
        for (const struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++)
            if (!strcmp(symbol, hook->symbol))
                return hook;
    return NULL;
}

/* Whether the search finds only our export, and would take that to mean that CUDA is loaded. */
static bool finds_only_wrapper(const struct hook *hook, void *handle)
{
    return real_dlsym()(handle, hook->symbol) == hook->wrappers[LINKED] &&
           !linked_original(&hook->originals[LINKED], hook->symbol, RTLD_NOLOAD);
}

/*
 * glibc takes the scope of RTLD_NEXT and RTLD_DEFAULT from the return address, so the last call
 * must be a jump. The Makefile has the compiler make it one, and a test checks that it did.
 */
EXPORT void *dlsym(void *restrict handle, const char *restrict name)
{
    const struct hook *hook = handle == RTLD_NEXT ? NULL : find_hook(name);
    if (hook && finds_only_wrapper(hook, handle))
        return next_definition(&hook->originals[LINKED], name); /* NULL, and it sets dlerror() */
    if (hook && handle != RTLD_DEFAULT)
        return wrap(hook, BY_DLSYM, real_dlsym()(handle, name));
    return real_dlsym()(handle, name);
}
