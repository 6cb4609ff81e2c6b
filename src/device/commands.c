/*
 * A member's two command queues. On rusticl one failed command fails its queue for good, so each is
 * replaced after a failure.
 */
#include "device/internal.h"

cl_int commands_open(struct member *member)
{
    cl_int status;
    member->commands = clCreateCommandQueue(member->context, member->id, 0, &status);
    if (status == CL_SUCCESS)
        member->side = clCreateCommandQueue(member->context, member->id, 0, &status);
    return status;
}

void commands_close(struct member *member)
{
    const cl_command_queue both[] = {member->commands, member->side};
    for (size_t i = 0; i < ARRAY_LEN(both) && both[i]; i++)
        cl_check(member, clReleaseCommandQueue(both[i]), "clReleaseCommandQueue");
}

cl_int commands_await(struct member *member, cl_event event)
{
    cl_int status = clWaitForEvents(1, &event);
    cl_check(member, clReleaseEvent(event), "clReleaseEvent");
    return status;
}

/* The old queue's statuses say nothing new, and it stays if there is no other. */
static bool renew(struct member *member, cl_command_queue *commands)
{
    cl_int status;
    cl_command_queue fresh = clCreateCommandQueue(member->context, member->id, 0, &status);
    if (status != CL_SUCCESS)
        return false;
    (void)clFinish(*commands); /* so that the order holds */
    (void)clReleaseCommandQueue(*commands);
    *commands = fresh;
    return true;
}

bool commands_renew_after_failure(struct member *member)
{
    uint64_t errors = member->errors;
    if (errors == member->errors_at_renewal || member->poison.everything)
        return true;
    if (member->queue.completed < member->queue.submitted)
        return false;
    if (renew(member, &member->commands))
        member->errors_at_renewal = errors;
    return true;
}

cl_command_queue side_take(struct member *member)
{
    pthread_mutex_lock(&member->side_lock);
    return member->side;
}

cl_int side_give(struct member *member, cl_int status)
{
    if (status != CL_SUCCESS)
        renew(member, &member->side);
    pthread_mutex_unlock(&member->side_lock);
    return status;
}
