/* The layer as a whole, and its open files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "control/internal.h"
#include "util/clock.h"

struct control *control_create(struct fs *fs, uid_t owner)
{
    struct control *control = malloc(sizeof *control);
    struct jobs *jobs = control ? jobs_create(fs, owner) : NULL;
    if (!jobs) {
        free(control);
        return NULL;
    }
    *control = (struct control){.fs = fs, .jobs = jobs, .owner = owner};
    clock_gettime(CLOCK_REALTIME, &control->created);
    pthread_mutex_init(&control->lock, NULL);
    return control;
}

static void free_handle(struct control_handle *handle)
{
    /* A read is answered under this lock, so the close can arrive before it has been let go. */
    pthread_mutex_lock(&handle->lock);
    exchange_free(&handle->exchange);
    pthread_mutex_unlock(&handle->lock);
    pthread_mutex_destroy(&handle->lock);
    free(handle);
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    for (struct control_handle *handle = control->handles, *next; handle; handle = next) {
        next = handle->next;
        free_handle(handle);
    }
    mailbox_sweep(control, UINT64_MAX);
    jobs_destroy(control->jobs);
    pthread_mutex_destroy(&control->lock);
    free(control);
}

/* Exchanges */

int exchange_init(struct exchange *exchange, const struct caller *caller)
{
    *exchange = (struct exchange){0};
    return caller_copy(&exchange->caller, caller);
}

void exchange_free(struct exchange *exchange)
{
    job_close(exchange->answer);
    buf_free(&exchange->text);
    caller_free(&exchange->caller);
}

void exchange_set_answer(struct exchange *exchange, struct job *answer)
{
    job_close(exchange->answer);
    exchange->answer = answer;
}

/* Handles */

static int prepare_handle(struct control *control, struct control_handle *handle,
                          const struct caller *caller)
{
    int status = exchange_init(&handle->exchange, caller);
    if (!status)
        status = node_identify(handle);
    if (status)
        return status;
    if (handle->access != O_RDONLY && !handle->type->write)
        return -EACCES;
    return handle->type->open ? handle->type->open(control, handle) : 0;
}

int control_open(struct control *control, uint64_t ino, int flags, const struct caller *caller,
                 struct control_handle **out)
{
    mailbox_sweep(control, clock_now());
    struct control_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return -ENOMEM;
    *handle = (struct control_handle){.ino = ino, .access = flags & O_ACCMODE};
    pthread_mutex_init(&handle->lock, NULL);
    int status = prepare_handle(control, handle, caller);
    if (status) {
        free_handle(handle);
        return status;
    }
    pthread_mutex_lock(&control->lock);
    handle->link = &control->handles;
    handle->next = control->handles;
    if (handle->next)
        handle->next->link = &handle->next;
    control->handles = handle;
    pthread_mutex_unlock(&control->lock);
    *out = handle;
    return 0;
}

void control_close(struct control *control, struct control_handle *handle)
{
    pthread_mutex_lock(&control->lock);
    *handle->link = handle->next;
    if (handle->next)
        handle->next->link = handle->link;
    pthread_mutex_unlock(&control->lock);
    free_handle(handle);
}

void handle_read_answer(struct control *control, struct control_handle *handle,
                        struct control_read read)
{
    (void)control;
    if (handle->exchange.answer)
        pipe_read(job_pipe(handle->exchange.answer),
                  (struct pipe_read){read.request, read.size, read.reply, read.interrupted});
    else
        read.reply(read.request, "", 0);
}

void control_read(struct control *control, struct control_handle *handle, struct control_read read)
{
    pthread_mutex_lock(&handle->lock);
    handle->type->read(control, handle, read);
    pthread_mutex_unlock(&handle->lock);
}

void control_interrupt(struct control *control, void *request)
{
    jobs_interrupt(control->jobs, request);
}

ssize_t control_write(struct control *control, struct control_handle *handle, const void *data,
                      size_t length)
{
    if (handle->access == O_RDONLY)
        return -EBADF;
    pthread_mutex_lock(&handle->lock);
    ssize_t written = handle->type->write(control, handle, data, length);
    pthread_mutex_unlock(&handle->lock);
    return written;
}

int control_ioctl(struct control *control, struct control_handle *handle, unsigned command,
                  const void *in, size_t in_size, void *out, size_t out_size)
{
    (void)out;
    if (!handle->type->ioctl || out_size)
        return -ENOTTY;
    pthread_mutex_lock(&handle->lock);
    int status = handle->type->ioctl(control, handle, command, in, in_size);
    pthread_mutex_unlock(&handle->lock);
    return status;
}
