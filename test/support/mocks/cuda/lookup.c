/* The mock's cuGetProcAddress, for the functions that `vramctl run` replaces and for one other. */
#include <string.h>

#include "mock.h"

static future_copy_function future_copy;
static int future_copy(void *stream, size_t bytes, const void *from, uint64_t to)
{
    return cuMemcpyHtoDAsync_v2(to, from, bytes, stream);
}

/* Of the rows with one name, the last that suits the caller's version and flags is chosen. */
static const struct {
    const char *name;
    int version;
    bool per_thread;
    void *function;
} rows[] = {
    {"cuCtxGetDevice", 2000, false, cuCtxGetDevice},
    {"cuGetProcAddress", 11030, false, cuGetProcAddress},
    {"cuGetProcAddress", 12000, false, cuGetProcAddress_v2},
    {"cuMemAlloc", 3020, false, cuMemAlloc_v2},
    {"cuMemAllocAsync", 11020, false, cuMemAllocAsync},
    {"cuMemAllocAsync", 11020, true, cuMemAllocAsync_ptsz},
    {"cuMemAllocFromPoolAsync", 11020, false, cuMemAllocFromPoolAsync},
    {"cuMemAllocFromPoolAsync", 11020, true, cuMemAllocFromPoolAsync_ptsz},
    {"cuMemAllocPitch", 3020, false, cuMemAllocPitch_v2},
    {"cuMemCreate", 10020, false, cuMemCreate},
    {"cuMemGetInfo", 3020, false, cuMemGetInfo_v2},
    {"cuMemcpy", 4000, false, cuMemcpy},
    {"cuMemcpy", 7000, true, cuMemcpy_ptds},
    {"cuMemcpyAsync", 4000, false, cuMemcpyAsync},
    {"cuMemcpyAsync", 7000, true, cuMemcpyAsync_ptsz},
    {"cuMemcpyHtoD", 3020, false, cuMemcpyHtoD_v2},
    {"cuMemcpyHtoD", 7000, true, cuMemcpyHtoD_v2_ptds},
    {"cuMemcpyHtoDAsync", 3020, false, cuMemcpyHtoDAsync_v2},
    {"cuMemcpyHtoDAsync", 7000, true, cuMemcpyHtoDAsync_v2_ptsz},
    {"cuMemcpyHtoDAsync", MOCK_FUTURE_VERSION, false, future_copy},
};

/* Unlike the first form, this succeeds for an unknown name, and sets `*found` to 1. */
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found)
{
    if (!name || !function || flags > CUDA_LOOKUP_PER_THREAD)
        return CUDA_INVALID_VALUE;
    *function = NULL;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        if (!strcmp(name, rows[i].name) && version >= rows[i].version &&
            (!rows[i].per_thread || flags == CUDA_LOOKUP_PER_THREAD))
            *function = rows[i].function;
    if (found)
        *found = !*function;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    int code = cuGetProcAddress_v2(name, function, version, flags, NULL);
    return code || *function ? code : CUDA_NOT_FOUND;
}
