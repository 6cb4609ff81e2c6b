/*
 * Preloaded, this gives PoCL the faults of other drivers. $MOCK_DRIVER lists the faults that are
 * wanted, by the words that open the comments below.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define WAITS cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event

static bool has(const char *fault)
{
    const char *faults = getenv("MOCK_DRIVER");
    return faults && strstr(faults, fault);
}

static cl_int answer(void *to, const void *value, size_t size)
{
    memcpy(to, value, size);
    return CL_SUCCESS;
}

/*
 * gpu, discrete, amd: the device claims to be that. old-language: the first device that is asked
 * claims OpenCL C 1.1.
 */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    static cl_device_id first;
    first = first ? first : device;
    if (param_name == CL_DEVICE_OPENCL_C_VERSION && has("old-language") && device == first)
        return answer(param_value, "OpenCL C 1.1 ", sizeof "OpenCL C 1.1 ");
    if (param_name == CL_DEVICE_TYPE && has("gpu"))
        return answer(param_value, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    if (param_name == CL_DEVICE_HOST_UNIFIED_MEMORY && has("discrete"))
        return answer(param_value, &(cl_bool){CL_FALSE}, sizeof(cl_bool));
    if (param_name == CL_DEVICE_VENDOR_ID && has("amd"))
        return answer(param_value, &(cl_uint){0x1002}, sizeof(cl_uint));
    return REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                 param_value_size_ret);
}

/* counted: a buffer adds to the number in the file $MOCK_USED_FILE. */
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    const char *path = getenv("MOCK_USED_FILE");
    FILE *file =
        path && has("counted") && !(flags & CL_MEM_ALLOC_HOST_PTR) ? fopen(path, "r+e") : NULL;
    char text[32];
    if (file && fgets(text, sizeof text, file)) {
        rewind(file);
        fprintf(file, "%llu\n", strtoull(text, NULL, 10) + size);
    }
    if (file)
        fclose(file);
    return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
}

/*
 * no-compiler: no program builds. broken-md5: that one does not build. bad-sha256: that kernel
 * skips the last block of a whole chunk.
 */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret)
{
    const char *source = strings[count - 1], *extra = "";
    if (has("no-compiler") || (has("broken-md5") && strstr(source, "md5_slices")))
        extra = "#error out of registers\n";
    if (has("bad-sha256") && strstr(source, "sha256_slices"))
        extra = "#undef TILE_TEXT\n#define TILE_TEXT(tile) make_text(SLAB((tile).flags) + "
                "(tile).offset, min((tile).stored, CHUNK_BYTES - 64), (tile).length)\n";
    const char *parts[] = {strings[0], strings[1], extra, source};
    return REAL(clCreateProgramWithSource)(context, 4, parts, lengths, errcode_ret);
}

/* small-groups: no kernel may have work-groups of more than 16. */
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info param_name, size_t param_value_size,
                                void *param_value, size_t *param_value_size_ret)
{
    if (has("small-groups"))
        return answer(param_value, &(size_t){16}, sizeof(size_t));
    return REAL(clGetKernelWorkGroupInfo)(kernel, device, param_name, param_value_size, param_value,
                                          param_value_size_ret);
}

/* short-loops: the only kernel with one word of parameters stops early. */
cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    bool cut = has("short-loops") && arg_size == sizeof(cl_uint);
    return REAL(clSetKernelArg)(kernel, arg_index, arg_size, cut ? &(cl_uint){65535} : arg_value);
}

/* idle: a kernel does nothing, unless it has a single work-item, as the long loop has. */
cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, WAITS)
{
    if (has("idle") && *global_work_size > 1)
        return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

/* unpinnable: a mapping is of pages that Linux cannot pin, and nobody can touch. */
void *clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map,
                         cl_map_flags map_flags, size_t offset, size_t size, WAITS,
                         cl_int *errcode_ret)
{
    *errcode_ret = CL_SUCCESS;
    if (has("unpinnable"))
        return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return REAL(clEnqueueMapBuffer)(command_queue, buffer, blocking_map, map_flags, offset, size,
                                    num_events_in_wait_list, event_wait_list, event, errcode_ret);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj, void *mapped_ptr,
                               WAITS)
{
    if (has("unpinnable"))
        return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
    return REAL(clEnqueueUnmapMemObject)(command_queue, memobj, mapped_ptr, num_events_in_wait_list,
                                         event_wait_list, event);
}

/* forgetful: a large write reports success, and stores only its first half. */
cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                            size_t offset, size_t size, const void *ptr, WAITS)
{
    if (has("forgetful") && size >= (size_t)512 << 10)
        size /= 2;
    return REAL(clEnqueueWriteBuffer)(command_queue, buffer, blocking_write, offset, size, ptr,
                                      num_events_in_wait_list, event_wait_list, event);
}

/*
 * While the file $MOCK_FAIL_FILE exists, the next read fails, and all later ones in its queue. So
 * does the first that blocks after that, as the reading of a guard does.
 */
cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, WAITS)
{
    static _Atomic(cl_command_queue) ruined[2];
    const char *path = getenv("MOCK_FAIL_FILE");
    if (!ruined[blocking_read] &&
        (blocking_read ? ruined[0] && size == sizeof(cl_ulong) : path && access(path, F_OK) == 0)) {
        clRetainCommandQueue(command_queue); /* so that no other gets its address */
        ruined[blocking_read] = command_queue;
    }
    if (command_queue == ruined[0] || command_queue == ruined[1])
        return CL_OUT_OF_RESOURCES;
    return REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}
