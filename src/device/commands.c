/*
 * A card's two command queues. On rusticl one failed command fails its queue for good, so each is
 * replaced after a failure.
 */
#include "device/internal.h"

cl_int commands_open(struct card *card)
{
    cl_int status;
    card->commands = clCreateCommandQueue(card->context, card->id, 0, &status);
    if (status == CL_SUCCESS)
        card->side = clCreateCommandQueue(card->context, card->id, 0, &status);
    return status;
}

void commands_close(struct card *card)
{
    const cl_command_queue both[] = {card->commands, card->side};
    for (size_t i = 0; i < ARRAY_LEN(both) && both[i]; i++)
        cl_check(card, clReleaseCommandQueue(both[i]), "clReleaseCommandQueue");
}

cl_int commands_await(struct card *card, cl_event event)
{
    cl_int status = clWaitForEvents(1, &event);
    cl_check(card, clReleaseEvent(event), "clReleaseEvent");
    return status;
}

/*
 * Replaces a command queue. Returns false, and keeps the old queue, if no new one can be made. A
 * failure to finish or release the old queue is logged, and does not stop the replacement.
 */
static bool renew(struct card *card, cl_command_queue *commands)
{
    cl_int status;
    cl_command_queue fresh = clCreateCommandQueue(card->context, card->id, 0, &status);
    if (status != CL_SUCCESS)
        return false;
    /* Finish first, so that no command of the new queue overtakes one of the old. */
    cl_check(card, clFinish(*commands), "clFinish");
    cl_check(card, clReleaseCommandQueue(*commands), "clReleaseCommandQueue");
    *commands = fresh;
    return true;
}

bool commands_renew(struct card *card)
{
    pthread_mutex_lock(&card->side_lock);
    bool renewed = renew(card, &card->side) && renew(card, &card->commands);
    pthread_mutex_unlock(&card->side_lock);
    card->errors_at_renewal = card->errors;
    return renewed;
}

bool commands_renew_after_failure(struct card *card)
{
    uint64_t errors = card->errors;
    if (errors == card->errors_at_renewal || card->poison.everything)
        return true;
    if (card->queue.completed < card->queue.submitted)
        return false;
    if (renew(card, &card->commands))
        card->errors_at_renewal = errors;
    return true;
}

cl_command_queue side_queue_lock(struct card *card)
{
    pthread_mutex_lock(&card->side_lock);
    return card->side;
}

cl_int side_queue_unlock(struct card *card, cl_int status)
{
    if (status != CL_SUCCESS)
        renew(card, &card->side);
    pthread_mutex_unlock(&card->side_lock);
    return status;
}
