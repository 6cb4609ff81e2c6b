/* Compiling the kernels of cl/, which the build embeds, and deciding which of them may be used. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/heap.h"
#include "device/internal.h"

/* Between tries at a kernel that could not be tested. It doubles. */
#define FIRST_PAUSE SECOND

extern const char cl_source_abi[], cl_source_common[];

#define DECLARE_SOURCE(id, file, function) extern const char cl_source_##file[];
DEVICE_KERNELS(DECLARE_SOURCE) /* NOLINT(readability-redundant-declaration) */

#define DESCRIBE_KERNEL(id, file, function) {cl_source_##file, #function, #file},
static const struct {
    const char *source;
    const char *function, *file;
} catalogue[] = {DEVICE_KERNELS(DESCRIBE_KERNEL)};

void device_log_fault(void *context, const struct error *fault)
{
    (void)context;
    log_warning("%s", fault->text);
}

void kernels_init(struct kernels *kernels)
{
    pthread_mutex_init(&kernels->lock, NULL);
    sync_cond_init(&kernels->changed);
    kernels->report = device_log_fault;
}

/* Building and testing */

/* Gives the compiler's first line about an error. */
static enum kernel_verdict explain_build(struct card *card, cl_program program, cl_int status,
                                         struct error *cause)
{
    size_t size = 0;
    char *log = NULL;
    if (program && !clGetProgramBuildInfo(program, card->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size))
        log = calloc(1, size + 1);
    const char *said = "";
    if (log && !clGetProgramBuildInfo(program, card->id, CL_PROGRAM_BUILD_LOG, size, log, NULL))
        said = strstr(log, "error") ? strstr(log, "error") : log + strspn(log, " \n");
    error_format(cause, "does not build: %s (%d)%s%.*s", cl_status_name(status), status,
                 *said ? ", " : "", (int)min_u64(strcspn(said, "\n"), 200), said);
    free(log);
    return status == CL_OUT_OF_HOST_MEMORY || status == CL_OUT_OF_RESOURCES ? VERDICT_UNTESTED
                                                                            : VERDICT_UNFIT;
}

/* `*program` is to be released, if it is not NULL, whatever the verdict. */
static enum kernel_verdict build(struct card *card, const char *source, cl_program *program,
                                 struct error *cause)
{
    if (card->info.old_language)
        return error_set(cause, VERDICT_UNFIT, "needs OpenCL C 1.2, which the driver lacks");
    const char *parts[] = {cl_source_abi, cl_source_common, source};
    cl_int status;
    *program = clCreateProgramWithSource(card->context, ARRAY_LEN(parts), parts, NULL, &status);
    if (status == CL_SUCCESS)
        status = clBuildProgram(*program, 1, &card->id, "-cl-std=CL1.2 -w", NULL, NULL);
    return status == CL_SUCCESS ? VERDICT_SOUND : explain_build(card, *program, status, cause);
}

static enum kernel_verdict create_and_test(struct card *card, cl_program program,
                                           enum device_kernel id, struct error *cause)
{
    cl_int status;
    size_t limit = 0;
    cl_kernel handle = clCreateKernel(program, catalogue[id].function, &status);
    if (status != CL_SUCCESS)
        return explain_build(card, NULL, status, cause);
    status = clGetKernelWorkGroupInfo(handle, card->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                                      &limit, NULL);
    enum kernel_verdict verdict = status == CL_SUCCESS
                                      ? verify_kernel(card, id, handle, limit, cause)
                                      : explain_build(card, NULL, status, cause);
    if (verdict == VERDICT_SOUND) {
        card->kernels.list[id].handle = handle;
        card->kernels.list[id].group_limit = limit;
    } else {
        cl_check(card, clReleaseKernel(handle), "clReleaseKernel");
    }
    return verdict;
}

static void report(struct card *card, enum device_kernel id, enum kernel_verdict verdict,
                   const struct error *cause)
{
    struct error fault;
    const char *advice =
        verdict == VERDICT_UNFIT ? "a newer driver may mend that" : "it will be tried again";
    if (id == KERNEL_LOOP)
        error_format(&fault,
                     "on %s a kernel with one long loop %.300s, so all kernels' work runs on the "
                     "host, slowly; %s",
                     card->info.name, cause->text, advice);
    else
        error_format(
            &fault, "on %s the kernel %s of %s.cl %.300s, so its work runs on the host, slowly; %s",
            card->info.name, catalogue[id].function, catalogue[id].file, cause->text, advice);
    card->kernels.report(card->kernels.context, &fault);
}

static void publish(struct kernels *kernels, enum device_kernel id, enum kernel_verdict verdict)
{
    struct kernel *kernel = &kernels->list[id];
    pthread_mutex_lock(&kernels->lock);
    kernel->state = verdict == VERDICT_SOUND   ? KERNEL_READY
                    : verdict == VERDICT_UNFIT ? KERNEL_UNFIT
                                               : KERNEL_UNTESTED;
    kernel->wanted = false;
    kernel->pause = kernel->pause ? 2 * kernel->pause : FIRST_PAUSE;
    kernel->retry_at = clock_now() + kernel->pause;
    pthread_cond_broadcast(&kernels->changed);
    pthread_mutex_unlock(&kernels->lock);
}

static bool is_undecided(const struct kernels *kernels, size_t id)
{
    return kernels->list[id].state == KERNEL_PENDING || kernels->list[id].state == KERNEL_UNTESTED;
}

/* With all other kernels of its source file. */
static void compile_file(struct card *card, enum device_kernel wanted)
{
    struct kernels *kernels = &card->kernels;
    cl_program program = NULL;
    struct error cause;
    enum kernel_verdict built = build(card, catalogue[wanted].source, &program, &cause);
    for (enum device_kernel id = 0; id < KERNEL_COUNT && !kernels->stop; id++) {
        if (catalogue[id].source != catalogue[wanted].source || !is_undecided(kernels, id))
            continue;
        enum kernel_verdict verdict =
            built == VERDICT_SOUND ? create_and_test(card, program, id, &cause) : built;
        if (verdict != VERDICT_SOUND)
            report(card, id, verdict, &cause);
        publish(kernels, id, verdict);
    }
    if (program)
        cl_check(card, clReleaseProgram(program), "clReleaseProgram");
    heap_trim(); /* the compiler has freed tens of megabytes, which would stay resident */
}

/* No sample has the longest loops that some input may cause, so those are tried first. */
static void compile(struct card *card, enum device_kernel wanted)
{
    struct kernels *kernels = &card->kernels;
    if (is_undecided(kernels, KERNEL_LOOP))
        compile_file(card, KERNEL_LOOP);
    enum kernel_state loop = kernels->list[KERNEL_LOOP].state;
    if (wanted == KERNEL_LOOP)
        return;
    if (loop == KERNEL_READY)
        compile_file(card, wanted);
    else
        publish(kernels, wanted, loop == KERNEL_UNFIT ? VERDICT_UNFIT : VERDICT_UNTESTED);
}

static void compile_all(struct card *card)
{
    for (enum device_kernel id = 0; id < KERNEL_COUNT; id++)
        if (card->kernels.list[id].state == KERNEL_PENDING)
            compile(card, id);
}

void device_test_kernels(struct device *device, device_fault *report_fault, void *context)
{
    for (unsigned i = 0; i < device->count; i++) {
        device->cards[i]->kernels.report = report_fault;
        device->cards[i]->kernels.context = context;
        compile_all(device->cards[i]);
    }
}

/* The compiler's thread */

/* Under the lock. KERNEL_COUNT if there is nothing to do. */
static enum device_kernel choose_next(const struct kernels *kernels)
{
    if (kernels->list[KERNEL_MOVE].state == KERNEL_PENDING) /* it is small, and nobody awaits it */
        return KERNEL_MOVE;
    for (enum device_kernel id = 0; id < KERNEL_COUNT; id++)
        if (kernels->list[id].wanted)
            return id;
    for (enum device_kernel id = 0; id < KERNEL_FIRST_ON_DEMAND; id++)
        if (kernels->list[id].state == KERNEL_PENDING)
            return id;
    return KERNEL_COUNT;
}

/* KERNEL_COUNT when the device closes. */
static enum device_kernel await_work(struct kernels *kernels)
{
    enum device_kernel next = KERNEL_COUNT;
    pthread_mutex_lock(&kernels->lock);
    while (!kernels->stop && (next = choose_next(kernels)) == KERNEL_COUNT)
        pthread_cond_wait(&kernels->changed, &kernels->lock);
    pthread_mutex_unlock(&kernels->lock);
    return next;
}

static void *run_compiler(void *argument)
{
    struct card *card = argument;
    for (enum device_kernel next; (next = await_work(&card->kernels)) < KERNEL_COUNT;)
        compile(card, next);
    return NULL;
}

void device_compile(struct device *device)
{
    for (unsigned i = 0; i < device->count; i++) {
        struct card *card = device->cards[i];
        card->kernels.started =
            pthread_create(&card->kernels.thread, NULL, run_compiler, card) == 0;
        if (!card->kernels.started)
            compile_all(card);
    }
}

void kernels_retry(struct kernels *kernels, enum device_kernel id)
{
    struct kernel *kernel = &kernels->list[id];
    pthread_mutex_lock(&kernels->lock);
    if (kernel->state == KERNEL_UNTESTED && clock_now() >= kernel->retry_at) {
        kernel->wanted = true;
        pthread_cond_broadcast(&kernels->changed);
    }
    pthread_mutex_unlock(&kernels->lock);
}

static bool await_kernel(struct kernels *kernels, enum device_kernel id, uint64_t deadline)
{
    struct kernel *kernel = &kernels->list[id];
    pthread_mutex_lock(&kernels->lock);
    if (kernel->state == KERNEL_PENDING && !kernel->wanted) {
        kernel->wanted = true;
        pthread_cond_broadcast(&kernels->changed);
    }
    while (kernel->state == KERNEL_PENDING &&
           sync_cond_wait_until(&kernels->changed, &kernels->lock, deadline))
        continue;
    pthread_mutex_unlock(&kernels->lock);
    return kernel->state != KERNEL_PENDING;
}

int device_await_kernel(struct device *device, enum device_kernel kernel, uint64_t timeout)
{
    uint64_t deadline = clock_now() + timeout;
    bool decided = true;
    for (unsigned i = 0; i < device->count; i++)
        decided = await_kernel(&device->cards[i]->kernels, kernel, deadline) && decided;
    return decided ? 0 : -EAGAIN;
}

bool device_runs_kernel(const struct device *device, enum device_kernel kernel)
{
    for (unsigned i = 0; i < device->count; i++)
        if (device->cards[i]->kernels.list[kernel].state != KERNEL_READY)
            return false;
    return true;
}

size_t device_group_limit(const struct device *device, enum device_kernel kernel)
{
    size_t limit = SIZE_MAX;
    for (unsigned i = 0; i < device->count; i++)
        if (device->cards[i]->kernels.list[kernel].state == KERNEL_READY)
            limit = min_u64(limit, device->cards[i]->kernels.list[kernel].group_limit);
    return limit;
}

void kernels_release(struct card *card)
{
    struct kernels *kernels = &card->kernels;
    pthread_mutex_lock(&kernels->lock);
    kernels->stop = true;
    pthread_cond_broadcast(&kernels->changed);
    pthread_mutex_unlock(&kernels->lock);
    if (kernels->started)
        pthread_join(kernels->thread, NULL);
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        if (kernels->list[i].handle)
            cl_check(card, clReleaseKernel(kernels->list[i].handle), "clReleaseKernel");
}
