/*
 * With the mock preloaded into the daemon, PoCL imports its allocations as if it were the first
 * device. An import can be touched only while it is acquired, and is as long as it really is.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/abi.h"
#include "mock.h"

#define DEVICE_UUID 0x106a

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                       size_t *size_ret)
{
    static const char extensions[] = "cl_khr_device_uuid cl_khr_external_memory_opaque_fd";
    if (name == DEVICE_UUID)
        return cuDeviceGetUuid(value, 0);
    if (getenv("MOCK_CUDA_CARD") &&
        (name == CL_DEVICE_GLOBAL_MEM_SIZE || name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)) {
        size_t total;
        cuDeviceTotalMem_v2(&total, 0);
        *(cl_ulong *)value = name == CL_DEVICE_GLOBAL_MEM_SIZE ? total : total / 4;
        return CL_SUCCESS;
    }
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

/* Whether the buffer takes memory of the first device, and is not counted as CUDA's. */
static bool is_charged(cl_mem buffer)
{
    cl_mem_flags flags = 0;
    cl_mem parent = NULL;
    clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
    clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL);
    return getenv("MOCK_CUDA_CARD") && !parent &&
           !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR));
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    cl_mem buffer = REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
    if (!buffer || !is_charged(buffer) || mock_charge(0, size))
        return buffer;
    REAL(clReleaseMemObject)(buffer);
    *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

cl_int clReleaseMemObject(cl_mem memobj)
{
    if (is_charged(memobj))
        mock_refund(0, mapping_of(memobj).iov_len);
    return REAL(clReleaseMemObject)(memobj);
}

/* Another program may write to imported memory at any time, so no kernel may work on it. */
cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    if (arg_index < LAUNCH_SLABS && mapping_of(*(const cl_mem *)arg_value).iov_base)
        abort();
    return REAL(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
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
    *status = CL_INVALID_VALUE;
    if (mock_fault_strikes())
        return NULL;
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
    return mock_fault_strikes() ? CL_OUT_OF_RESOURCES
                                : protect(queue, *buffers, PROT_READ | PROT_WRITE, event);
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
