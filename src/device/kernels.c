/* Compiling the kernels of cl/, which the build embeds, and deciding which of them may be used. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "device/internal.h"
#include "os/heap.h"

/*
 * The first wait before retrying a kernel that could not be tested. Each further wait is twice as
 * long.
 */
#define FIRST_PAUSE SECOND

/* Indexes into a card's list of kernels. The first two follow from the order of builtin_kernels. */
#define LOOP_SLOT 0
#define MOVE_SLOT 1
#define NO_SLOT DEVICE_MAX_KERNELS

extern const char cl_source_abi[], cl_source_common[];

void device_log_fault(void *context, const struct error *fault)
{
    (void)context;
    log_warning("%s", fault->text);
}

static void add_kernels(struct kernels *kernels, const struct kernel *const *list)
{
    for (; *list; list++) {
        assert(kernels->count < DEVICE_MAX_KERNELS);
        kernels->list[kernels->count++].kernel = *list;
    }
}

void kernels_init(struct kernels *kernels)
{
    pthread_mutex_init(&kernels->lock, NULL);
    sync_cond_init(&kernels->changed);
    kernels->report = device_log_fault;
    add_kernels(kernels, builtin_kernels);
}

void device_add_kernels(struct device *device, const struct kernel *const *list)
{
    for (unsigned i = 0; i < device->count; i++)
        add_kernels(&device->cards[i]->kernels, list);
}

size_t device_kernel_count(const struct device *device)
{
    return device->cards[0]->kernels.count;
}

struct kernel_slot *kernel_slot_of(struct card *card, const struct kernel *kernel)
{
    struct kernel_slot *slot = card->kernels.list;
    for (; slot->kernel != kernel; slot++)
        assert(slot + 1 < card->kernels.list + card->kernels.count);
    return slot;
}

size_t device_kernel_index(const struct device *device, const struct kernel *kernel)
{
    return (size_t)(kernel_slot_of(device->cards[0], kernel) - device->cards[0]->kernels.list);
}

/* Building and testing */

/* Explains a failed build in `cause`, with the compiler's first line about an error. */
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

/* Whatever the verdict, the caller releases `*program` if it is not NULL. */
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
    return status == CL_SUCCESS ? VERDICT_PASSED : explain_build(card, *program, status, cause);
}

static enum kernel_verdict create_and_test(struct card *card, cl_program program, size_t id,
                                           struct error *cause)
{
    cl_int status;
    size_t limit = 0;
    cl_kernel handle = clCreateKernel(program, card->kernels.list[id].kernel->function, &status);
    if (status != CL_SUCCESS)
        return explain_build(card, NULL, status, cause);
    status = clGetKernelWorkGroupInfo(handle, card->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                                      &limit, NULL);
    enum kernel_verdict verdict =
        status == CL_SUCCESS
            ? verify_kernel(card, card->kernels.list[id].kernel, handle, limit, cause)
            : explain_build(card, NULL, status, cause);
    if (verdict == VERDICT_PASSED) {
        card->kernels.list[id].handle = handle;
        card->kernels.list[id].group_limit = limit;
    } else {
        cl_check(card, clReleaseKernel(handle), "clReleaseKernel");
    }
    return verdict;
}

static void report(struct card *card, size_t id, enum kernel_verdict verdict,
                   const struct error *cause)
{
    struct error fault;
    const char *advice =
        verdict == VERDICT_UNFIT ? "a newer driver may mend that" : "it will be tried again";
    if (id == LOOP_SLOT)
        error_format(&fault,
                     "on %s a kernel with one long loop %.300s, so all kernels' work runs on the "
                     "host, slowly; %s",
                     card->info.name, cause->text, advice);
    else
        error_format(
            &fault, "on %s the kernel %s of %s.cl %.300s, so its work runs on the host, slowly; %s",
            card->info.name, card->kernels.list[id].kernel->function,
            card->kernels.list[id].kernel->file, cause->text, advice);
    card->kernels.report(card->kernels.context, &fault);
}

static void publish(struct kernels *kernels, size_t id, enum kernel_verdict verdict)
{
    struct kernel_slot *kernel = &kernels->list[id];
    pthread_mutex_lock(&kernels->lock);
    kernel->state = verdict == VERDICT_PASSED  ? KERNEL_READY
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

/* Compiles and tests a kernel, together with all other kernels of its source file. */
static void compile_file(struct card *card, size_t wanted)
{
    struct kernels *kernels = &card->kernels;
    cl_program program = NULL;
    struct error cause;
    enum kernel_verdict built = build(card, kernels->list[wanted].kernel->source, &program, &cause);
    for (size_t id = 0; id < kernels->count && !kernels->stop; id++) {
        if (card->kernels.list[id].kernel->source != kernels->list[wanted].kernel->source ||
            !is_undecided(kernels, id))
            continue;
        enum kernel_verdict verdict =
            built == VERDICT_PASSED ? create_and_test(card, program, id, &cause) : built;
        if (verdict != VERDICT_PASSED)
            report(card, id, verdict, &cause);
        publish(kernels, id, verdict);
    }
    if (program)
        cl_check(card, clReleaseProgram(program), "clReleaseProgram");
    heap_trim(); /* the compiler has freed tens of megabytes, which would stay resident */
}

/*
 * Some drivers cut long loops short, and no kernel's samples loop for as long as real input may. So
 * the loop kernel is tested first, and no other kernel is used unless it passes.
 */
static void compile(struct card *card, size_t wanted)
{
    struct kernels *kernels = &card->kernels;
    if (is_undecided(kernels, LOOP_SLOT))
        compile_file(card, LOOP_SLOT);
    enum kernel_state loop = kernels->list[LOOP_SLOT].state;
    if (wanted == LOOP_SLOT)
        return;
    if (loop == KERNEL_READY)
        compile_file(card, wanted);
    else
        publish(kernels, wanted, loop == KERNEL_UNFIT ? VERDICT_UNFIT : VERDICT_UNTESTED);
}

static void compile_all(struct card *card)
{
    for (size_t id = 0; id < card->kernels.count; id++)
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

/*
 * Returns the slot to compile next, or NO_SLOT if there is nothing to do. The caller holds
 * kernels->lock.
 */
static size_t choose_next(const struct kernels *kernels)
{
    if (kernels->list[MOVE_SLOT].state == KERNEL_PENDING) /* it is small, and nobody awaits it */
        return MOVE_SLOT;
    for (size_t id = 0; id < kernels->count; id++)
        if (kernels->list[id].wanted)
            return id;
    for (size_t id = 0; id < kernels->count; id++)
        if (kernels->list[id].kernel->eager && kernels->list[id].state == KERNEL_PENDING)
            return id;
    return NO_SLOT;
}

/* Waits for a slot to compile. Returns NO_SLOT when the device closes. */
static size_t await_work(struct kernels *kernels)
{
    size_t next = NO_SLOT;
    pthread_mutex_lock(&kernels->lock);
    while (!kernels->stop && (next = choose_next(kernels)) == NO_SLOT)
        pthread_cond_wait(&kernels->changed, &kernels->lock);
    pthread_mutex_unlock(&kernels->lock);
    return next;
}

static void *run_compiler(void *argument)
{
    struct card *card = argument;
    for (size_t next; (next = await_work(&card->kernels)) < NO_SLOT;)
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

void kernels_retry(struct kernels *kernels, struct kernel_slot *kernel)
{
    pthread_mutex_lock(&kernels->lock);
    if (kernel->state == KERNEL_UNTESTED && clock_now() >= kernel->retry_at) {
        kernel->wanted = true;
        pthread_cond_broadcast(&kernels->changed);
    }
    pthread_mutex_unlock(&kernels->lock);
}

static bool await_kernel(struct kernels *kernels, struct kernel_slot *kernel, uint64_t deadline)
{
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

int device_await_kernel(struct device *device, const struct kernel *kernel, uint64_t timeout)
{
    uint64_t deadline = clock_now() + timeout;
    bool decided = true;
    for (unsigned i = 0; i < device->count; i++)
        decided = await_kernel(&device->cards[i]->kernels, kernel_slot_of(device->cards[i], kernel),
                               deadline) &&
                  decided;
    return decided ? 0 : -EAGAIN;
}

bool device_runs_kernel(const struct device *device, const struct kernel *kernel)
{
    for (unsigned i = 0; i < device->count; i++)
        if (kernel_slot_of(device->cards[i], kernel)->state != KERNEL_READY)
            return false;
    return true;
}

size_t device_group_limit(const struct device *device, const struct kernel *kernel)
{
    size_t limit = SIZE_MAX;
    for (unsigned i = 0; i < device->count; i++)
        if (kernel_slot_of(device->cards[i], kernel)->state == KERNEL_READY)
            limit = min_u64(limit, kernel_slot_of(device->cards[i], kernel)->group_limit);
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
    for (size_t i = 0; i < kernels->count; i++)
        if (kernels->list[i].handle)
            cl_check(card, clReleaseKernel(kernels->list[i].handle), "clReleaseKernel");
}
