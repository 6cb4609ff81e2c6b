/* The shim under OpenCL. It also counts the events and buffers that are alive. */
#include <string.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "panel.h"

#define FAILURE CL_OUT_OF_RESOURCES
#define EVENTS cl_uint n, const cl_event *list, cl_event *event

static bool strikes(void)
{
    return fault_strikes(FAULT_OPENCL);
}

static cl_int count_event(cl_int status, const cl_event *event)
{
    panel->events += status == CL_SUCCESS && event;
    return status;
}

static cl_mem count_buffer(cl_mem buffer)
{
    panel->buffers += buffer != NULL;
    return buffer;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define SHIM(type, name, parameters, result)                                                       \
    WRAPPED(name);                                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return result;                                                                             \
    }

/* A call that fails does nothing. */
#define ASK(name, parameters, arguments)                                                           \
    SHIM(cl_int, name, parameters, strikes() ? FAILURE : __real_##name arguments)
#define ENQUEUE(name, parameters, arguments)                                                       \
    SHIM(cl_int, name, parameters,                                                                 \
         strikes() ? FAILURE : count_event(__real_##name arguments, event))
#define CREATE(type, name, parameters, arguments, count)                                           \
    SHIM(type, name, parameters,                                                                   \
         strikes() ? (*status = FAILURE, NULL) : count(__real_##name arguments))

/* These act all the same: a dead device writes to no host memory, and the shim must not leak. */
#define AFTER(name, parameters, arguments, tally)                                                  \
    SHIM(cl_int, name, parameters, (tally, __real_##name arguments) || strikes() ? FAILURE : 0)

/* So that what an earlier read left there cannot pass for this one's bytes. */
WRAPPED(clFinish);
static cl_int spoil(cl_command_queue commands, void *memory, size_t size)
{
    __real_clFinish(commands); /* an earlier command may be using that memory */
    memset(memory, 0x5a, size);
    return FAILURE;
}

/* clang-format off */
ASK(clGetPlatformIDs, (cl_uint room, cl_platform_id *ids, cl_uint *count), (room, ids, count))
ASK(clGetDeviceIDs,
    (cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *ids, cl_uint *count),
    (p, type, room, ids, count))
ASK(clGetDeviceInfo, (cl_device_id d, cl_device_info what, size_t room, void *out, size_t *size),
    (d, what, room, out, size))
ASK(clGetEventInfo, (cl_event e, cl_event_info what, size_t room, void *out, size_t *size),
    (e, what, room, out, size))
ASK(clGetKernelWorkGroupInfo,
    (cl_kernel k, cl_device_id d, cl_kernel_work_group_info what, size_t room, void *out,
     size_t *size),
    (k, d, what, room, out, size))
ASK(clGetProgramBuildInfo,
    (cl_program p, cl_device_id d, cl_program_build_info what, size_t room, void *out, size_t *size),
    (p, d, what, room, out, size))
ASK(clBuildProgram,
    (cl_program p, cl_uint n, const cl_device_id *ids, const char *options,
     void (*notify)(cl_program, void *), void *context),
    (p, n, ids, options, notify, context))
ASK(clSetKernelArg, (cl_kernel k, cl_uint index, size_t size, const void *value),
    (k, index, size, value))
ASK(clFlush, (cl_command_queue q), (q))

CREATE(cl_context, clCreateContext,
       (const cl_context_properties *properties, cl_uint n, const cl_device_id *ids,
        void (*notify)(const char *, const void *, size_t, void *), void *context, cl_int *status),
       (properties, n, ids, notify, context, status), )
CREATE(cl_command_queue, clCreateCommandQueue,
       (cl_context c, cl_device_id d, cl_command_queue_properties properties, cl_int *status),
       (c, d, properties, status), )
CREATE(cl_program, clCreateProgramWithSource,
       (cl_context c, cl_uint n, const char **parts, const size_t *sizes, cl_int *status),
       (c, n, parts, sizes, status), )
CREATE(cl_kernel, clCreateKernel, (cl_program p, const char *name, cl_int *status),
       (p, name, status), )
CREATE(cl_mem, clCreateBuffer,
       (cl_context c, cl_mem_flags flags, size_t size, void *host, cl_int *status),
       (c, flags, size, host, status), count_buffer)
CREATE(cl_mem, clCreateSubBuffer,
       (cl_mem m, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
        cl_int *status),
       (m, flags, type, region, status), count_buffer)
CREATE(void *, clEnqueueMapBuffer,
       (cl_command_queue q, cl_mem m, cl_bool block, cl_map_flags flags, size_t at, size_t size,
        EVENTS, cl_int *status),
       (q, m, block, flags, at, size, n, list, event, status), )

ENQUEUE(clEnqueueWriteBuffer,
        (cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, const void *p, EVENTS),
        (q, m, block, at, size, p, n, list, event))
ENQUEUE(clEnqueueCopyBuffer,
        (cl_command_queue q, cl_mem a, cl_mem b, size_t from, size_t to, size_t size, EVENTS),
        (q, a, b, from, to, size, n, list, event))
ENQUEUE(clEnqueueFillBuffer,
        (cl_command_queue q, cl_mem m, const void *p, size_t unit, size_t at, size_t size, EVENTS),
        (q, m, p, unit, at, size, n, list, event))
ENQUEUE(clEnqueueNDRangeKernel,
        (cl_command_queue q, cl_kernel k, cl_uint dims, const size_t *at, const size_t *all,
         const size_t *group, EVENTS),
        (q, k, dims, at, all, group, n, list, event))
SHIM(cl_int, clEnqueueReadBuffer,
     (cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, void *p, EVENTS),
     strikes() ? spoil(q, p, size)
               : count_event(__real_clEnqueueReadBuffer(q, m, block, at, size, p, n, list, event),
                             event))

ENQUEUE(clEnqueueUnmapMemObject, (cl_command_queue q, cl_mem m, void *p, EVENTS),
        (q, m, p, n, list, event))

AFTER(clWaitForEvents, (cl_uint n, const cl_event *list), (n, list), (void)0)
AFTER(clFinish, (cl_command_queue q), (q), (void)0)
AFTER(clReleaseEvent, (cl_event e), (e), (void)panel->events--)
AFTER(clReleaseMemObject, (cl_mem m), (m), (void)panel->buffers--)
AFTER(clReleaseKernel, (cl_kernel k), (k), (void)0)
AFTER(clReleaseProgram, (cl_program p), (p), (void)0)
AFTER(clReleaseCommandQueue, (cl_command_queue q), (q), (void)0)
AFTER(clReleaseContext, (cl_context c), (c), (void)0)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
