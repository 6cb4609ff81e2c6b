/*
 * Preloaded into the daemon by oclgrind.bats. Oclgrind's race detector keeps some 50 bytes for each
 * byte of every buffer, which would come to 10 GB. So pinned memory, which no kernel sees, becomes
 * plain memory, and scratch ends where one job with a small input stops using it. Oclgrind reports
 * any use beyond that.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <sys/mman.h>

#define LARGEST_BUFFER ((size_t)14 << 20)
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static size_t cut(size_t size)
{
    return size < LARGEST_BUFFER ? size : LARGEST_BUFFER;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    size = flags & CL_MEM_ALLOC_HOST_PTR ? 1 : cut(size);
    return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
}

cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    return REAL(clEnqueueFillBuffer)(command_queue, buffer, pattern, pattern_size, offset,
                                     cut(size), num_events_in_wait_list, event_wait_list, event);
}

/* The only transfers that block are those of the last words of a buffer. */
cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                            size_t offset, size_t size, const void *ptr,
                            cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                            cl_event *event)
{
    if (blocking_write)
        offset = cut(offset + size) - size;
    return REAL(clEnqueueWriteBuffer)(command_queue, buffer, blocking_write, offset, size, ptr,
                                      num_events_in_wait_list, event_wait_list, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    if (blocking_read)
        offset = cut(offset + size) - size;
    return REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

void *clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map,
                         cl_map_flags map_flags, size_t offset, size_t size,
                         cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                         cl_event *event, cl_int *errcode_ret)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *errcode_ret = memory == MAP_FAILED ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS;
    return memory == MAP_FAILED ? NULL : memory;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj, void *mapped_ptr,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                               cl_event *event)
{
    return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
}
