/* Fails OpenCL calls as the panel says, and counts the events and buffers that are alive. */
#include <string.h>
#include <unistd.h>

#include "device/internal.h"
#include "panel.h"

#define FAILURE CL_OUT_OF_RESOURCES
#define EVENTS cl_uint n, const cl_event *list, cl_event *event

static bool strikes(void)
{
    return fault_strikes(FAULT_OPENCL);
}

static bool strikes_command(void)
{
    return strikes() || fault_strikes(FAULT_COMMAND);
}

/* Relaxed, or the counting would order the threads and so hide their races from ThreadSanitizer. */
static void add(_Atomic int64_t *counter, int64_t change)
{
    atomic_fetch_add_explicit(counter, change, memory_order_relaxed);
}

static bool card_is_full(cl_context context)
{
    atomic_store_explicit(&panel->last_context, (intptr_t)context, memory_order_relaxed);
    if (panel->full_context != (intptr_t)context)
        return fault_strikes(FAULT_COMMAND);
    panel->fired++;
    return true;
}

static cl_int count_event(cl_int status, const cl_event *event)
{
    add(&panel->events, status == CL_SUCCESS && event);
    return status;
}

static cl_int fail_after(cl_int status)
{
    return status == CL_SUCCESS && strikes() ? FAILURE : status;
}

static cl_command_queue after_stall(cl_command_queue commands)
{
    for (; panel->stall == STALL_COPY; usleep(2000))
        panel->stalled = 1;
    return commands;
}

static cl_mem count_buffer(cl_mem buffer)
{
    add(&panel->buffers, buffer != NULL);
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
         strikes_command() ? FAILURE : count_event(__real_##name arguments, event))
#define CREATE(type, name, parameters, arguments, count)                                           \
    SHIM(type, name, parameters,                                                                   \
         strikes() ? (*status = FAILURE, NULL) : count(__real_##name arguments))

/*
 * These calls do their work before they report the failure. A wait does because a dead device would
 * write no more to host memory, and a release does so that the shim itself leaks nothing.
 */
#define AFTER(name, parameters, arguments, tally)                                                  \
    SHIM(cl_int, name, parameters, (tally, fail_after(__real_##name arguments)))

WRAPPED(clFinish);

/* Overwrites the destination of a failed read, so that an earlier read's bytes cannot pass for it.
 */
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
SHIM(cl_mem, clCreateBuffer,
     (cl_context c, cl_mem_flags flags, size_t size, void *host, cl_int *status),
     card_is_full(c) ? (*status = CL_MEM_OBJECT_ALLOCATION_FAILURE, NULL)
     : strikes()     ? (*status = FAILURE, NULL)
                     : count_buffer(__real_clCreateBuffer(c, flags, size, host, status)))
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
        (after_stall(q), a, b, from, to, size, n, list, event))
ENQUEUE(clEnqueueFillBuffer,
        (cl_command_queue q, cl_mem m, const void *p, size_t unit, size_t at, size_t size, EVENTS),
        (q, m, p, unit, at, size, n, list, event))
ENQUEUE(clEnqueueNDRangeKernel,
        (cl_command_queue q, cl_kernel k, cl_uint dims, const size_t *at, const size_t *all,
         const size_t *group, EVENTS),
        (q, k, dims, at, all, group, n, list, event))
SHIM(cl_int, clEnqueueReadBuffer,
     (cl_command_queue q, cl_mem m, cl_bool block, size_t at, size_t size, void *p, EVENTS),
     strikes_command()
         ? spoil(q, p, size)
         : count_event(__real_clEnqueueReadBuffer(q, m, block, at, size, p, n, list, event), event))

SHIM(cl_int, clEnqueueUnmapMemObject, (cl_command_queue q, cl_mem m, void *p, EVENTS),
     strikes() ? FAILURE
               : count_event(__real_clEnqueueUnmapMemObject(q, m, p, n, list, event), event))

SHIM(cl_int, clWaitForEvents, (cl_uint n, const cl_event *list),
     fault_strikes(FAULT_COMMAND) ? FAILURE : fail_after(__real_clWaitForEvents(n, list)))
AFTER(clFinish, (cl_command_queue q), (q), (void)0)
AFTER(clReleaseEvent, (cl_event e), (e), add(&panel->events, -1))
AFTER(clReleaseMemObject, (cl_mem m), (m), add(&panel->buffers, -1))
AFTER(clReleaseKernel, (cl_kernel k), (k), (void)0)
AFTER(clReleaseProgram, (cl_program p), (p), (void)0)
AFTER(clReleaseCommandQueue, (cl_command_queue q), (q), (void)0)
AFTER(clReleaseContext, (cl_context c), (c), (void)0)
/* clang-format on */

/* Hides NVIDIA's clCreateBufferNV, whose buffers could be neither failed nor counted. */
WRAPPED(clGetExtensionFunctionAddressForPlatform);
void *__wrap_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    return strcmp(name, "clCreateBufferNV")
               ? __real_clGetExtensionFunctionAddressForPlatform(platform, name)
               : NULL;
}

/* Oclgrind would take many minutes over the kernels' known-answer tests, so it goes without them.
 */
WRAPPED(verify_kernel);
enum kernel_verdict __wrap_verify_kernel(struct card *card, const struct kernel *description,
                                         cl_kernel kernel, size_t group_limit, struct error *cause)
{
    return strstr(card->info.name, "Oclgrind")
               ? VERDICT_PASSED
               : __real_verify_kernel(card, description, kernel, group_limit, cause);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
