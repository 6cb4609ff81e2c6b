/* Launching a kernel: on the device if it has passed its test there, and else on the host. */
#include "device/internal.h"
#include "kernels/host.h"

/* The arguments are set in the order of KERNEL_ARGS in cl/common/common.cl. */
cl_int launch_on_device(cl_command_queue commands, cl_kernel kernel,
                        const cl_mem buffers[LAUNCH_SLABS + 1], const struct device_launch *launch,
                        cl_event *event)
{
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i <= LAUNCH_SLABS && status == CL_SUCCESS; i++)
        status = clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, LAUNCH_SLABS + 1, max_u64(launch->local_bytes, 16), NULL);
    if (status == CL_SUCCESS)
        status = clSetKernelArg(kernel, LAUNCH_SLABS + 2, launch->params_bytes, launch->params);
    size_t items = launch->groups * launch->group_size;
    return status != CL_SUCCESS ? status
                                : clEnqueueNDRangeKernel(commands, kernel, 1, NULL, &items,
                                                         &launch->group_size, 0, NULL, event);
}

struct launch_target {
    struct card *card;
    cl_mem buffers[LAUNCH_SLABS + 1];
};

/*
 * The host_transfer of a launch that runs on the host. Its commands go to the in-order queue and
 * block, so they see everything that was submitted before the launch.
 */
static bool transfer(void *context, bool writes, uint32_t buffer, uint32_t offset, void *data,
                     size_t length)
{
    struct launch_target *target = context;
    struct card *card = target->card;
    byte_counter_add(writes ? &card->bytes_to_device : &card->bytes_from_device, length);
    if (writes)
        return cl_check(card,
                        clEnqueueWriteBuffer(card->commands, target->buffers[buffer], CL_TRUE,
                                             offset, length, data, 0, NULL, NULL),
                        "clEnqueueWriteBuffer");
    return cl_check(card,
                    clEnqueueReadBuffer(card->commands, target->buffers[buffer], CL_TRUE, offset,
                                        length, data, 0, NULL, NULL),
                    "clEnqueueReadBuffer");
}

bool launch_enqueue(struct card *card, const struct device_launch *launch, cl_event *event)
{
    struct launch_target target = {card, {0}};
    for (uint32_t i = 0; i < ARRAY_LEN(target.buffers); i++) {
        /* Some drivers refuse a null buffer, so scratch also stands in for unused slabs. */
        uint32_t slab = i < launch->slabs->count ? launch->slabs->slabs[i] : SCRATCH_SLAB;
        target.buffers[i] = slab == SCRATCH_SLAB ? card->scratch : card->slabs[slab];
    }
    struct kernel_slot *kernel = kernel_slot_of(card, launch->kernel);
    /*
     * A launch that was sized while the kernel ran on the host may have too large a work-group, if
     * the kernel has passed a retry of its test since.
     */
    if (kernel->state != KERNEL_READY || launch->group_size > kernel->group_limit) {
        kernels_retry(&card->kernels, kernel);
        return host_launch((struct host_launch){launch->kernel, launch->params, launch->groups,
                                                transfer, &target});
    }
    card->kernel_launches++;
    return cl_check(card,
                    launch_on_device(card->commands, kernel->handle, target.buffers, launch, event),
                    "launching a kernel");
}
