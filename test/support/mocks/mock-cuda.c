/*
 * Stands in for libcuda with two devices of 64 MiB, whose allocations are memfds. Preloaded into
 * the daemon, it also has PoCL import those as if it were the first device.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cuda.h"

#define INVALID 1
#define DEVICE_UUID 0x106a

#define DECLARE(member, symbol, parameters) int symbol parameters;
CUDA_CALLS(DECLARE)

/* NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr,readability-non-const-parameter) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DEVICE_BYTES (64 * MIB)

static _Thread_local unsigned contexts;
static _Atomic int retained[2];
static _Atomic size_t reserved; /* by this process, which can have one device's worth */

int cuInit(unsigned flags)
{
    return 0;
}

int cuGetErrorString(int code, const char **text)
{
    *text = "a mock's error";
    return 0;
}

int cuDeviceGet(int *device, int number)
{
    *device = number;
    return number == 0 || number == 1 ? 0 : INVALID;
}

int cuDeviceGetUuid(struct cuda_uuid *uuid, int device)
{
    memset(uuid, device + 1, sizeof *uuid);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    *bytes = DEVICE_BYTES;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &contexts;
    retained[device]++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    if (--retained[device] < 0)
        abort();
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active);
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *active = retained[device] > 0;
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    contexts++;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    return contexts-- ? 0 : INVALID;
}

int cuCtxSynchronize(void)
{
    return contexts ? 0 : INVALID;
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes)
{
    memcpy((void *)to, from, bytes);
    return cuCtxSynchronize();
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes)
{
    memcpy(to, (void *)from, bytes);
    return cuCtxSynchronize();
}

int cuMemGetAllocationGranularity(size_t *bytes, const struct cuda_properties *properties,
                                  int option)
{
    *bytes = 2 * MIB;
    return 0;
}

/* The mode holds the device. */
int cuMemCreate(uint64_t *handle, size_t bytes, const struct cuda_properties *properties,
                uint64_t flags)
{
    int fd = memfd_create("mock-cuda", MFD_CLOEXEC);
    *handle = (uint64_t)fd;
    return ftruncate(fd, (off_t)bytes) || fchmod(fd, 0600 | (mode_t)properties->location.id);
}

int cuMemRelease(uint64_t handle)
{
    return close((int)handle) ? INVALID : 0;
}

int cuMemAddressReserve(uint64_t *address, size_t bytes, size_t alignment, uint64_t wish,
                        uint64_t flags)
{
    if (reserved + bytes > DEVICE_BYTES)
        return CUDA_OUT_OF_MEMORY;
    reserved += bytes;
    *address = (uintptr_t)mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *address == (uintptr_t)MAP_FAILED;
}

int cuMemAddressFree(uint64_t address, size_t bytes)
{
    reserved -= bytes;
    return munmap((void *)address, bytes) ? INVALID : 0;
}

int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
{
    struct stat st;
    return fstat((int)handle, &st) || (size_t)st.st_size != bytes ||
           mmap((void *)address, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)handle, 0) ==
               MAP_FAILED;
}

int cuMemUnmap(uint64_t address, size_t bytes)
{
    return mmap((void *)address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) == MAP_FAILED;
}

int cuMemSetAccess(uint64_t address, size_t bytes, const struct cuda_access *access, size_t count)
{
    return mprotect((void *)address, bytes, PROT_READ | PROT_WRITE) ? INVALID : 0;
}

int cuMemExportToShareableHandle(void *fd, uint64_t handle, int type, uint64_t flags)
{
    return (*(int *)fd = dup((int)handle)) < 0;
}

int cuMemImportFromShareableHandle(uint64_t *handle, intptr_t fd, int type)
{
    struct stat st;
    if (fstat((int)fd, &st) || (st.st_mode & ~1U) != (S_IFREG | 0600))
        return INVALID;
    *handle = (uint64_t)dup((int)fd);
    return 0;
}

int cuMemGetAllocationPropertiesFromHandle(struct cuda_properties *properties, uint64_t handle)
{
    struct stat st = {0};
    int failed = fstat((int)handle, &st);
    properties->location = (struct cuda_location){CUDA_ON_DEVICE, (int)(st.st_mode & 1)};
    return failed ? INVALID : 0;
}

/* OpenCL. An import can be touched only while it is acquired, and is as long as it really is. */

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                       size_t *size_ret)
{
    static const char extensions[] = "cl_khr_device_uuid cl_khr_external_memory_opaque_fd";
    if (name == DEVICE_UUID)
        return cuDeviceGetUuid(value, 0);
    if (name != CL_DEVICE_EXTENSIONS)
        return REAL(clGetDeviceInfo)(device, name, size, value, size_ret);
    if (size_ret)
        *size_ret = sizeof extensions;
    if (value)
        memcpy(value, extensions, sizeof extensions);
    return CL_SUCCESS;
}

static struct iovec mapping_of(cl_mem buffer)
{
    struct iovec mapping = {0};
    clGetMemObjectInfo(buffer, CL_MEM_HOST_PTR, sizeof(void *), &mapping.iov_base, NULL);
    clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof(size_t), &mapping.iov_len, NULL);
    return mapping;
}

/* Imported memory may be longer than NVIDIA's driver can fill. */
cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    if (mapping_of(buffer).iov_base)
        abort();
    return REAL(clEnqueueFillBuffer)(queue, buffer, pattern, pattern_size, offset, size,
                                     num_events_in_wait_list, event_wait_list, event);
}

static void unmap(cl_mem buffer, void *context)
{
    struct iovec *mapping = context;
    munmap(mapping->iov_base, mapping->iov_len);
    free(mapping);
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_ulong *properties,
                                    cl_mem_flags flags, size_t bytes, void *host, cl_int *status);
cl_mem clCreateBufferWithProperties(cl_context context, const cl_ulong *properties,
                                    cl_mem_flags flags, size_t bytes, void *host, cl_int *status)
{
    struct iovec *mapping = malloc(sizeof *mapping);
    host = mmap(NULL, bytes, PROT_NONE, MAP_SHARED, (int)properties[1], 0);
    cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, bytes, host, status);
    if (!buffer || !mapping)
        abort();
    *mapping = mapping_of(buffer);
    clSetMemObjectDestructorCallback(buffer, unmap, mapping);
    close((int)properties[1]);
    return buffer;
}

static cl_int protect(cl_command_queue queue, cl_mem buffer, int protection, cl_event *event)
{
    struct iovec mapping = mapping_of(buffer);
    if (clFinish(queue) || mprotect(mapping.iov_base, mapping.iov_len, protection))
        abort();
    return clEnqueueMarkerWithWaitList(queue, 0, NULL, event);
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *buffers, cl_uint waits,
                      const cl_event *list, cl_event *event)
{
    return protect(queue, *buffers, PROT_READ | PROT_WRITE, event);
}

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *buffers, cl_uint waits,
                      const cl_event *list, cl_event *event)
{
    return protect(queue, *buffers, PROT_NONE, event);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    return strstr(name, "Acquire") ? (void *)acquire : (void *)release;
}
/* NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr,readability-non-const-parameter) */
