/* For sharecheck: memory of either kind, and transfers that must take the expected path. */
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <vramfs/vramfs.h>

#include "../driver_api.h"
#include "tool.h"

/* Of the whole run. */
static const struct cuda *cuda; /* NULL for host memory */
static int cuda_device;
static bool own_memory; /* the program allocates it, so transfers are staged */
static enum vramfs_path wanted_path;

#define LIBRARY(call) library((call), #call, __LINE__)

static inline int64_t library(int64_t result, const char *call, int line)
{
    if (result < 0)
        errx(1, "line %d: %s: %s (%s)", line, call, vramfs_error(), strerror((int)-result));
    return result;
}

/* The allocation is never freed. The memory starts at an odd address within it. */
static inline struct vramfs_memory *wrap_own(size_t bytes)
{
    struct vramfs_memory *memory;
    char *address;
    if (cuda) {
        __typeof__(cuMemAlloc_v2) *alloc = dlsym(dlopen(CUDA_LIBRARY, RTLD_NOW), "cuMemAlloc_v2");
        EXPECT(!alloc((uint64_t *)&address, bytes + 1));
        LIBRARY(vramfs_wrap_cuda(cuda_device, address + 1, bytes, -1, &memory));
    } else {
        address = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT(address != MAP_FAILED);
        LIBRARY(vramfs_wrap_host(address + 1, bytes, &memory));
    }
    EXPECT(vramfs_memory_address(memory) == address + 1 && vramfs_memory_size(memory) == bytes);
    return memory;
}

static inline struct vramfs_memory *memory_of(size_t bytes)
{
    if (own_memory)
        return wrap_own(bytes);
    struct vramfs_memory *memory;
    LIBRARY(cuda ? vramfs_alloc_cuda(cuda_device, bytes, &memory)
                 : vramfs_alloc_host(bytes, &memory));
    EXPECT(vramfs_memory_size(memory) == bytes);
    EXPECT((uintptr_t)vramfs_memory_address(memory) % (4 * KIB) == 0);
    return memory;
}

/* Makes CUDA's context current for the rest of the thread. */
static inline void enter_cuda(void)
{
    void *context;
    EXPECT(!cuda->retain_context(&context, cuda_device) && !cuda->push_context(context));
}

static inline void memory_set(struct vramfs_memory *memory, const char *bytes)
{
    void *address = vramfs_memory_address(memory);
    size_t size = vramfs_memory_size(memory);
    if (cuda)
        EXPECT(!cuda->to_device((uintptr_t)address, bytes, size) && !cuda->synchronize());
    else
        memcpy(address, bytes, size);
}

static inline void memory_expect(struct vramfs_memory *memory, const char *wanted)
{
    size_t size = vramfs_memory_size(memory);
    const char *found = vramfs_memory_address(memory);
    char *copy = allocate(cuda ? size : 0);
    if (cuda) {
        EXPECT(!cuda->to_host(copy, (uintptr_t)found, size));
        found = copy;
    }
    if (memcmp(found, wanted, size) != 0) {
        size_t at = 0;
        while (found[at] == wanted[at])
            at++;
        errx(1, "byte %zu of the memory is %#hhx, not %#hhx", at, found[at], wanted[at]);
    }
    free(copy);
}

/* For a transfer's result. */
static inline size_t moved(int64_t result)
{
    LIBRARY(result);
    if (vramfs_last_path() != wanted_path && (result || vramfs_last_path() != VRAMFS_PATH_NONE))
        errx(1, "took path %d and not %d: %s", vramfs_last_path(), wanted_path,
             vramfs_last_path_reason());
    EXPECT(!*vramfs_last_path_reason() == (vramfs_last_path() != VRAMFS_PATH_COPY));
    return (size_t)result;
}

/* For a write to a file whose pages others have cached: it may also have been copied. */
static inline size_t moved_beside_pages(int64_t result)
{
    bool yielded = strstr(vramfs_last_path_reason(), "in use");
    EXPECT(!yielded || vramfs_last_path() == VRAMFS_PATH_COPY);
    return yielded ? (size_t)LIBRARY(result) : moved(result);
}

static inline struct vramfs_range whole(const struct vramfs_memory *memory)
{
    return (struct vramfs_range){0, 0, vramfs_memory_size(memory)};
}
