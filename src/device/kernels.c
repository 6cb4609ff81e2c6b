/* Compiling the kernels of cl/, which the build embeds, and launching them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/internal.h"
#include "util/clock.h"
#include "util/heap.h"

#define RETRY_TIME SECOND

extern const char cl_source_abi[], cl_source_common[];

#define DECLARE_SOURCE(id, file, function) extern const char cl_source_##file[];
DEVICE_KERNELS(DECLARE_SOURCE) /* NOLINT(readability-redundant-declaration) */

#define DESCRIBE_KERNEL(id, file, function) {cl_source_##file, #function},
static const struct {
    const char *source;
    const char *function;
} catalogue[] = {DEVICE_KERNELS(DESCRIBE_KERNEL)};

void kernels_init(struct kernels *kernels)
{
    pthread_mutex_init(&kernels->lock, NULL);
    sync_cond_init(&kernels->changed);
}

static void log_build_failure(struct member *member, cl_program program)
{
    size_t size = 0;
    if (clGetProgramBuildInfo(program, member->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size))
        return;
    char *text = calloc(1, size + 1);
    if (text && !clGetProgramBuildInfo(program, member->id, CL_PROGRAM_BUILD_LOG, size, text, NULL))
        log_error("the driver's compiler said: %s", text);
    free(text);
}

static void release_program(struct member *member, cl_program program)
{
    if (program)
        cl_check(member, clReleaseProgram(program), "clReleaseProgram");
}

static cl_program build_program(struct member *member, const char *source)
{
    const char *parts[] = {cl_source_abi, cl_source_common, source};
    cl_int status;
    cl_program program =
        clCreateProgramWithSource(member->context, ARRAY_LEN(parts), parts, NULL, &status);
    if (!cl_check(member, status, "clCreateProgramWithSource"))
        return NULL;
    status = clBuildProgram(program, 1, &member->id, "-cl-std=CL1.2 -w", NULL, NULL);
    if (cl_check(member, status, "clBuildProgram"))
        return program;
    log_build_failure(member, program);
    release_program(member, program);
    return NULL;
}

static bool create_kernel(struct member *member, cl_program program, size_t index)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, catalogue[index].function, &status);
    if (!cl_check(member, status, "clCreateKernel"))
        return false;
    status = clGetKernelWorkGroupInfo(kernel, member->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t),
                                      &member->kernels.list[index].group_limit, NULL);
    if (!cl_check(member, status, "clGetKernelWorkGroupInfo")) {
        cl_check(member, clReleaseKernel(kernel), "clReleaseKernel");
        return false;
    }
    member->kernels.list[index].handle = kernel;
    return true;
}

static void publish(struct kernels *kernels, size_t index, bool ready)
{
    pthread_mutex_lock(&kernels->lock);
    kernels->list[index].state = ready ? KERNEL_READY : KERNEL_FAILED;
    kernels->list[index].retry_at = clock_now() + RETRY_TIME;
    pthread_cond_broadcast(&kernels->changed);
    pthread_mutex_unlock(&kernels->lock);
}

/* With all other kernels of its source file. */
static void compile(struct member *member, size_t wanted)
{
    cl_program program = build_program(member, catalogue[wanted].source);
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        if (catalogue[i].source == catalogue[wanted].source && !member->kernels.list[i].handle)
            publish(&member->kernels, i, program && create_kernel(member, program, i));
    release_program(member, program);
    heap_trim(); /* the compiler has freed tens of megabytes, which would stay resident */
}

/* Under the lock. KERNEL_COUNT if there is nothing to do. */
static size_t choose_next(const struct kernels *kernels)
{
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        if (kernels->list[i].state == KERNEL_PENDING && kernels->list[i].awaited)
            return i;
    for (size_t i = 0; i < KERNEL_FIRST_ON_DEMAND; i++)
        if (kernels->list[i].state == KERNEL_PENDING)
            return i;
    return KERNEL_COUNT;
}

/* KERNEL_COUNT when the device closes. */
static size_t await_work(struct kernels *kernels)
{
    size_t next = KERNEL_COUNT;
    pthread_mutex_lock(&kernels->lock);
    while (!kernels->stop && (next = choose_next(kernels)) == KERNEL_COUNT)
        pthread_cond_wait(&kernels->changed, &kernels->lock);
    pthread_mutex_unlock(&kernels->lock);
    return next;
}

static void *run_compiler(void *argument)
{
    struct member *member = argument;
    for (size_t next; (next = await_work(&member->kernels)) < KERNEL_COUNT;)
        compile(member, next);
    return NULL;
}

static void start_compiler(struct member *member)
{
    struct kernels *kernels = &member->kernels;
    kernels->started = pthread_create(&kernels->thread, NULL, run_compiler, member) == 0;
    for (size_t i = 0; !kernels->started && i < KERNEL_COUNT; i++)
        if (kernels->list[i].state == KERNEL_PENDING)
            compile(member, i);
}

void device_compile(struct device *device)
{
    for (unsigned i = 0; i < device->count; i++)
        start_compiler(device->members[i]);
}

static int await_kernel(struct kernels *kernels, enum device_kernel kernel, uint64_t deadline)
{
    pthread_mutex_lock(&kernels->lock);
    bool retry = kernels->list[kernel].state == KERNEL_FAILED && kernels->started &&
                 clock_now() >= kernels->list[kernel].retry_at;
    if (retry)
        kernels->list[kernel].state = KERNEL_PENDING;
    if (retry || !kernels->list[kernel].awaited) {
        kernels->list[kernel].awaited = true;
        pthread_cond_broadcast(&kernels->changed);
    }
    while (kernels->list[kernel].state == KERNEL_PENDING &&
           sync_cond_wait_until(&kernels->changed, &kernels->lock, deadline))
        continue;
    enum kernel_state state = kernels->list[kernel].state;
    pthread_mutex_unlock(&kernels->lock);
    return state == KERNEL_READY ? 0 : state == KERNEL_PENDING ? -EAGAIN : -EIO;
}

int device_await_kernel(struct device *device, enum device_kernel kernel, uint64_t timeout)
{
    uint64_t deadline = clock_now() + timeout;
    int status = 0;
    for (unsigned i = 0; i < device->count && status != -EIO; i++) {
        int own = await_kernel(&device->members[i]->kernels, kernel, deadline);
        status = own ? own : status;
    }
    return status;
}

size_t device_group_limit(const struct device *device, enum device_kernel kernel)
{
    size_t limit = SIZE_MAX;
    for (unsigned i = 0; i < device->count; i++)
        limit = min_u64(limit, device->members[i]->kernels.list[kernel].group_limit);
    return limit;
}

void kernels_release(struct member *member)
{
    struct kernels *kernels = &member->kernels;
    pthread_mutex_lock(&kernels->lock);
    kernels->stop = true;
    pthread_cond_broadcast(&kernels->changed);
    pthread_mutex_unlock(&kernels->lock);
    if (kernels->started)
        pthread_join(kernels->thread, NULL);
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        if (kernels->list[i].handle)
            cl_check(member, clReleaseKernel(kernels->list[i].handle), "clReleaseKernel");
}

/* In the order of KERNEL_ARGS in common.cl. */
static cl_int set_arguments(struct member *member, cl_kernel kernel,
                            const struct device_launch *launch)
{
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i <= LAUNCH_SLABS && status == CL_SUCCESS; i++) {
        /* Some drivers refuse a null buffer, so scratch also stands in for unused slabs. */
        uint32_t slab = i < launch->slabs->count ? launch->slabs->slabs[i] : SCRATCH_SLAB;
        const cl_mem *buffer = slab == SCRATCH_SLAB ? &member->scratch : &member->slabs[slab];
        status = clSetKernelArg(kernel, i, sizeof(cl_mem), buffer);
    }
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, LAUNCH_SLABS + 1, max_u64(launch->local_bytes, 16), NULL);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, LAUNCH_SLABS + 2, launch->params_bytes, launch->params);
    return status;
}

bool kernels_enqueue(struct member *member, const struct device_launch *launch, cl_event *event)
{
    cl_kernel kernel = member->kernels.list[launch->kernel].handle;
    if (!cl_check(member, set_arguments(member, kernel, launch), "clSetKernelArg"))
        return false;
    size_t items = launch->groups * launch->group_size;
    member->kernel_launches++;
    return cl_check(member,
                    clEnqueueNDRangeKernel(member->commands, kernel, 1, NULL, &items,
                                           &launch->group_size, 0, NULL, event),
                    "clEnqueueNDRangeKernel");
}
