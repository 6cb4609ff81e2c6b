/* The mock's ordinary allocations, its free memory, and what it knows of each address. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "mock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the variables below */
static struct region regions[1024];
static size_t region_count;
static size_t used_bytes[DEVICE_COUNT];

static struct region look_up(uint64_t address, bool removing)
{
    struct region found = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; !found.type && i < region_count; i++) {
        if (address - regions[i].start >= regions[i].bytes)
            continue;
        found = regions[i];
        if (removing)
            regions[i] = regions[--region_count];
    }
    pthread_mutex_unlock(&lock);
    return found;
}

struct region mock_find_region(uint64_t address)
{
    return look_up(address, false);
}

struct region mock_remove_region(uint64_t start)
{
    return look_up(start, true);
}

void mock_add_region(struct region region)
{
    pthread_mutex_lock(&lock);
    if (region_count == ARRAY_LEN(regions))
        abort();
    regions[region_count++] = region;
    pthread_mutex_unlock(&lock);
}

bool mock_charge(int device, size_t bytes)
{
    size_t total;
    cuDeviceTotalMem_v2(&total, device);
    pthread_mutex_lock(&lock);
    bool fits = bytes <= total - used_bytes[device];
    used_bytes[device] += fits ? bytes : 0;
    pthread_mutex_unlock(&lock);
    return fits;
}

void mock_refund(int device, size_t bytes)
{
    pthread_mutex_lock(&lock);
    used_bytes[device] -= bytes;
    pthread_mutex_unlock(&lock);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    int code = mock_check_context();
    if (code)
        return code;
    cuDeviceTotalMem_v2(total_bytes, mock_current_device());
    pthread_mutex_lock(&lock);
    *free_bytes = *total_bytes - used_bytes[mock_current_device()];
    pthread_mutex_unlock(&lock);
    return 0;
}

/* Managed memory takes nothing of the device until a kernel touches it. */
static int allocate(uint64_t *address, size_t bytes, bool managed)
{
    int code = mock_check_context();
    if (code || (code = mock_check_unsafe_call()))
        return code;
    if (!bytes)
        return CUDA_INVALID_VALUE;
    if (!managed && !mock_charge(mock_current_device(), bytes))
        return CUDA_OUT_OF_MEMORY;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    *address = (uintptr_t)memory;
    mock_add_region((struct region){*address, bytes, CUDA_DEVICE_MEMORY, managed,
                                    mock_current_device(), .charged = !managed});
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    return allocate(address, bytes, false);
}

int cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t width, size_t height, unsigned unit)
{
    *pitch = round_up(width, 512);
    return allocate(address, *pitch * height, false);
}

int cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags)
{
    return allocate(address, bytes, true);
}

int cuMemAllocAsync(uint64_t *address, size_t bytes, void *stream)
{
    return allocate(address, bytes, false);
}

int cuMemAllocAsync_ptsz(uint64_t *address, size_t bytes, void *stream)
{
    return allocate(address, bytes, false);
}

int cuDeviceGetDefaultMemPool(void **pool, int device)
{
    *pool = used_bytes;
    return 0;
}

int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, void *pool, void *stream)
{
    return pool == used_bytes ? allocate(address, bytes, false) : CUDA_INVALID_VALUE;
}

int cuMemAllocFromPoolAsync_ptsz(uint64_t *address, size_t bytes, void *pool, void *stream)
{
    return cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

int cuMemFree_v2(uint64_t address)
{
    int code = cuCtxSynchronize();
    if (code)
        return code;
    struct region region = mock_remove_region(address);
    mock_refund(region.device, region.charged ? region.bytes : 0);
    return munmap(pointer_to(address), region.bytes) ? CUDA_INVALID_VALUE : 0;
}

int cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags)
{
    int code = mock_check_context();
    if (!code)
        mock_add_region((struct region){(uintptr_t)address, bytes, CUDA_HOST_MEMORY,
                                        .device = mock_current_device()});
    return code;
}

int cuMemHostUnregister(void *address)
{
    return mock_remove_region((uintptr_t)address).type ? 0 : CUDA_INVALID_VALUE;
}

/* Unlike cuPointerGetAttribute(), this succeeds for an address that the driver does not know. */
int cuPointerGetAttributes(unsigned count, int *attributes, void **values, uint64_t address)
{
    struct region region = mock_find_region(address);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CUDA_POINTER_TYPE)
            *(unsigned *)values[i] = region.type;
        else if (attributes[i] == CUDA_POINTER_MANAGED)
            *(unsigned *)values[i] = region.managed;
        else if (attributes[i] == CUDA_POINTER_DEVICE)
            *(int *)values[i] = region.type ? region.device : -2;
        else if (attributes[i] == CUDA_POINTER_RANGE_START)
            *(uint64_t *)values[i] = region.start;
        else if (attributes[i] == CUDA_POINTER_RANGE_SIZE)
            *(size_t *)values[i] = region.bytes;
        else
            return CUDA_INVALID_VALUE;
    }
    return 0;
}
