/*
 * The known-answer test of a kernel. The test has its own buffers and command queue, so no file is
 * harmed by a kernel that writes out of bounds, or by a driver on which one failure ruins a queue.
 */
#include <stdlib.h>

#include "device/internal.h"
#include "kernels/sample.h"

struct kernel_test {
    struct card *card;
    cl_kernel kernel;
    cl_command_queue commands;
    cl_mem buffers[SAMPLE_BUFFERS];
    struct sample_memory given, got;
};

static cl_int open_test(struct kernel_test *test)
{
    cl_int status;
    test->commands = clCreateCommandQueue(test->card->context, test->card->id, 0, &status);
    for (size_t i = 0; status == CL_SUCCESS && i < SAMPLE_BUFFERS; i++)
        test->buffers[i] = clCreateBuffer(test->card->context, CL_MEM_READ_WRITE,
                                          SAMPLE_BUFFER_BYTES, NULL, &status);
    return status;
}

static void close_test(struct kernel_test *test)
{
    if (test->commands)
        cl_check(test->card, clReleaseCommandQueue(test->commands), "clReleaseCommandQueue");
    for (size_t i = 0; i < SAMPLE_BUFFERS && test->buffers[i]; i++)
        cl_check(test->card, clReleaseMemObject(test->buffers[i]), "clReleaseMemObject");
}

static cl_int launch(struct kernel_test *test, const struct sample *sample)
{
    cl_mem buffers[LAUNCH_SLABS + 1];
    for (uint32_t i = 0; i < ARRAY_LEN(buffers); i++)
        buffers[i] = test->buffers[sample_buffer(i)];
    struct device_launch shape = {.params = sample->params,
                                  .params_bytes = sample->params_bytes,
                                  .groups = sample->groups,
                                  .group_size = sample->group_size,
                                  .local_bytes = sample->local_bytes};
    cl_event done;
    cl_int status = launch_on_device(test->commands, test->kernel, buffers, &shape, &done);
    return status == CL_SUCCESS ? commands_await(test->card, done) : status;
}

static cl_int run_sample(struct kernel_test *test, const struct sample *sample)
{
    cl_int status = CL_SUCCESS;
    for (size_t i = 0; status == CL_SUCCESS && i < SAMPLE_BUFFERS; i++)
        status = clEnqueueWriteBuffer(test->commands, test->buffers[i], CL_TRUE, 0,
                                      SAMPLE_BUFFER_BYTES, test->given.buffers[i], 0, NULL, NULL);
    if (status == CL_SUCCESS)
        status = launch(test, sample);
    for (size_t i = 0; status == CL_SUCCESS && i < SAMPLE_BUFFERS; i++)
        status = clEnqueueReadBuffer(test->commands, test->buffers[i], CL_TRUE, 0,
                                     SAMPLE_BUFFER_BYTES, test->got.buffers[i], 0, NULL, NULL);
    return status;
}

static enum kernel_verdict run_samples(struct kernel_test *test, struct sample sample,
                                       struct error *cause)
{
    cl_int status = open_test(test);
    for (; status == CL_SUCCESS && sample_make(&sample); sample.number++) {
        if (sample.group_size > sample.group_limit)
            return error_set(cause, VERDICT_UNFIT,
                             "needs work-groups of %zu, and the device allows it %zu",
                             sample.group_size, sample.group_limit);
        status = run_sample(test, &sample);
        bool agrees = status == CL_SUCCESS && sample_agrees(&sample, &test->got);
        if (sample.failed)
            return error_set(cause, VERDICT_UNTESTED, "cannot be tested: out of host memory");
        if (status == CL_SUCCESS && !agrees)
            return error_set(cause, VERDICT_UNFIT, "gave a wrong result in its test");
    }
    if (status != CL_SUCCESS)
        return error_set(cause, VERDICT_UNTESTED, "cannot be run: %s (%d)", cl_status_name(status),
                         status);
    return VERDICT_PASSED;
}

enum kernel_verdict verify_kernel(struct card *card, const struct kernel *description,
                                  cl_kernel kernel, size_t group_limit, struct error *cause)
{
    struct kernel_test *test = calloc(1, sizeof *test);
    if (!test)
        return error_set(cause, VERDICT_UNTESTED, "cannot be tested: out of host memory");
    test->card = card;
    test->kernel = kernel;
    enum kernel_verdict verdict = run_samples(
        test, (struct sample){description, .group_limit = group_limit, .memory = &test->given},
        cause);
    close_test(test);
    free(test);
    return verdict;
}
