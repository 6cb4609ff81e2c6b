/* The mock's allocations that can be exported. Each is a memfd, whose mode holds the device. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mock.h"

/* A handle is a descriptor, with this added if the allocation was charged to another process. */
#define IMPORTED ((uint64_t)1 << 32)

static int describe(uint64_t handle, size_t *bytes, int *device)
{
    struct stat st = {0};
    bool valid = !fstat((int)handle, &st) && (st.st_mode & ~1U) == (S_IFREG | 0600);
    *bytes = (size_t)st.st_size;
    *device = (int)(st.st_mode & 1);
    return valid ? 0 : CUDA_INVALID_VALUE;
}

bool mock_fault_strikes(void)
{
    const char *path = getenv("MOCK_CUDA_FAULT");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    char text[16] = "";
    long left = pread(fd, text, sizeof text - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
    if (left && (ftruncate(fd, 0) || dprintf(fd, "%ld\n", left - 1) < 0))
        abort();
    close(fd);
    return left == 1;
}

int cuMemGetAllocationGranularity(size_t *bytes, const struct cuda_properties *properties,
                                  int option)
{
    *bytes = 2 * MIB;
    return 0;
}

static bool soil(int fd, size_t bytes)
{
    if (!getenv("MOCK_CUDA_DIRTY"))
        return true;
    void *memory = mmap(NULL, bytes, PROT_WRITE, MAP_SHARED, fd, 0);
    return memory != MAP_FAILED && !munmap(memset(memory, 'D', bytes), bytes);
}

int cuMemCreate(uint64_t *handle, size_t bytes, const struct cuda_properties *properties,
                uint64_t flags)
{
    int code = mock_check_unsafe_call();
    if (code)
        return code;
    if (mock_fault_strikes() || !mock_charge(properties->location.id, bytes))
        return CUDA_OUT_OF_MEMORY;
    int fd = memfd_create("mock-cuda", MFD_CLOEXEC);
    *handle = (uint64_t)fd;
    return ftruncate(fd, (off_t)bytes) || fchmod(fd, 0600 | (mode_t)properties->location.id) ||
           !soil(fd, bytes);
}

int cuMemRelease(uint64_t handle)
{
    size_t bytes;
    int device, code = mock_check_unsafe_call();
    if (code || (code = describe(handle, &bytes, &device)))
        return code;
    mock_refund(device, handle & IMPORTED ? 0 : bytes);
    return close((int)handle) ? CUDA_INVALID_VALUE : 0;
}

int cuMemAddressReserve(uint64_t *address, size_t bytes, size_t alignment, uint64_t wish,
                        uint64_t flags)
{
    if (mock_fault_strikes())
        return CUDA_OUT_OF_MEMORY;
    *address = (uintptr_t)mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*address == (uintptr_t)MAP_FAILED)
        return CUDA_OUT_OF_MEMORY;
    mock_add_region((struct region){*address, bytes, .type = CUDA_DEVICE_MEMORY});
    return 0;
}

int cuMemAddressFree(uint64_t address, size_t bytes)
{
    mock_remove_region(address);
    return munmap(pointer_to(address), bytes) ? CUDA_INVALID_VALUE : 0;
}

/* The whole reserved range counts as being on the device of its latest mapping. */
int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
{
    size_t true_bytes;
    int device;
    if (mock_fault_strikes() || describe(handle, &true_bytes, &device) || true_bytes != bytes ||
        !mock_find_region(address).type)
        return CUDA_INVALID_VALUE;
    struct region region = mock_remove_region(address);
    region.device = device;
    mock_add_region(region);
    return mmap(pointer_to(address), bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)handle, 0) ==
           MAP_FAILED;
}

int cuMemUnmap(uint64_t address, size_t bytes)
{
    return mmap(pointer_to(address), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) == MAP_FAILED;
}

int cuMemSetAccess(uint64_t address, size_t bytes, const struct cuda_access *access, size_t count)
{
    int protection = PROT_READ | (access->flags == CUDA_READ_WRITE ? PROT_WRITE : 0);
    return mock_fault_strikes() || mprotect(pointer_to(address), bytes, protection)
               ? CUDA_INVALID_VALUE
               : 0;
}

int cuMemExportToShareableHandle(void *fd, uint64_t handle, int type, uint64_t flags)
{
    return mock_fault_strikes() || (*(int *)fd = dup((int)handle)) < 0;
}

int cuMemImportFromShareableHandle(uint64_t *handle, intptr_t fd, int type)
{
    int code =
        mock_fault_strikes() ? CUDA_INVALID_VALUE : describe((uint64_t)fd, &(size_t){0}, &(int){0});
    if (!code)
        *handle = (unsigned)dup((int)fd) | IMPORTED;
    return code;
}

int cuMemGetAllocationPropertiesFromHandle(struct cuda_properties *properties, uint64_t handle)
{
    properties->location.type = CUDA_ON_DEVICE;
    return describe(handle, &(size_t){0}, &properties->location.id);
}
