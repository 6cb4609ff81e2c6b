/* Preloaded, it makes a device that reports success for large writes and stores half of each. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#define LARGE ((size_t)512 << 10)

cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                            size_t offset, size_t size, const void *ptr,
                            cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                            cl_event *event)
{
    __typeof__(&clEnqueueWriteBuffer) real = dlsym(RTLD_NEXT, "clEnqueueWriteBuffer");
    return real(command_queue, buffer, blocking_write, offset, size < LARGE ? size : size / 2, ptr,
                num_events_in_wait_list, event_wait_list, event);
}
