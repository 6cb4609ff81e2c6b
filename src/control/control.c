/* Creating and destroying the control directory, and opening, reading and writing its files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "control/record.h"
#include "tools/table.h"

struct control *control_create(struct fs *fs, uid_t owner)
{
    struct control *control = malloc(sizeof *control);
    struct jobs *jobs = control ? jobs_create(fs, owner, job_type_of) : NULL;
    if (!jobs) {
        free(control);
        return NULL;
    }
    *control = (struct control){.fs = fs, .jobs = jobs, .owner = owner};
    clock_gettime(CLOCK_REALTIME, &control->created);
    pthread_mutex_init(&control->lock, NULL);
    return control;
}

void control_sweep(struct control *control, uint64_t now)
{
    mailbox_sweep(control, now);
    pthread_mutex_lock(&control->lock);
    record_sweep(control, now);
    pthread_mutex_unlock(&control->lock);
}

void control_set_mountpoint(struct control *control, const char *path)
{
    jobs_set_mountpoint(control->jobs, path);
}

struct jobs *control_jobs(const struct control *control)
{
    return control->jobs;
}

void control_end_jobs(struct control *control)
{
    for (struct control_handle *handle = control->handles, *next; handle; handle = next) {
        next = handle->next;
        control_close(control, handle);
    }
    control_sweep(control, UINT64_MAX);
    jobs_await(control->jobs);
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    control_end_jobs(control);
    jobs_destroy(control->jobs);
    pthread_mutex_destroy(&control->lock);
    free(control);
}

/* Opening and closing */

void control_close(struct control *control, struct control_handle *handle)
{
    /*
     * A read replies while it holds the handle's lock, so the close can arrive before the reading
     * thread has unlocked. Taking the lock waits for that thread.
     */
    pthread_mutex_lock(&handle->lock);
    pthread_mutex_lock(&control->lock);
    *handle->link = handle->next;
    if (handle->next)
        handle->next->link = handle->link;
    if (handle->type && handle->type->close)
        handle->type->close(control, handle);
    if (handle->record)
        record_put(handle->record);
    pthread_mutex_unlock(&control->lock);
    exchange_free(&handle->exchange);
    buf_free(&handle->text);
    claim_drop(&handle->claim);
    pthread_mutex_unlock(&handle->lock);
    pthread_mutex_destroy(&handle->lock);
    free(handle);
}

/* Makes a handle that has no type yet. Unless `*out` is NULL, it needs closing even on failure. */
static int begin_open(struct control *control, int flags, const struct caller *caller,
                      struct control_handle **out)
{
    struct control_handle *handle = *out = malloc(sizeof *handle);
    if (!handle)
        return -ENOMEM;
    *handle = (struct control_handle){
        .access = flags & O_ACCMODE,
        .claim = claim_begin(jobs_quota(control->jobs), caller->uid, QUOTA_HANDLES),
    };
    pthread_mutex_init(&handle->lock, NULL);
    pthread_mutex_lock(&control->lock);
    handle->link = &control->handles;
    handle->next = control->handles;
    if (handle->next)
        handle->next->link = &handle->next;
    control->handles = handle;
    pthread_mutex_unlock(&control->lock);

    struct error error;
    int status = claim_set(&handle->claim, 1, &error);
    if (status)
        return status == -EBUSY ? -EMFILE : status;
    return exchange_init(&handle->exchange, control, caller);
}

static int end_open(struct control *control, int status, struct control_handle **out)
{
    struct control_handle *handle = *out;
    if (!status && handle->access != O_RDONLY && !handle->type->write)
        status = -EACCES;
    if (!status && handle->type->open)
        status = handle->type->open(control, handle);
    if (status && handle) {
        control_close(control, handle);
        *out = NULL;
    }
    return status;
}

int control_open(struct control *control, uint64_t ino, int flags, const struct caller *caller,
                 struct control_handle **out)
{
    int status = begin_open(control, flags, caller, out);
    if (!status) {
        (*out)->ino = ino;
        status = node_identify(control, *out);
    }
    return end_open(control, status, out);
}

int control_make(struct control *control, uint64_t dir, const char *name, int flags,
                 const struct caller *caller, struct stat *st, struct control_handle **out)
{
    int status = begin_open(control, flags, caller, out);
    if (!status)
        status = jobdir_make(control, dir, name, flags, *out);
    if (!status)
        status = control_stat(control, (*out)->ino, st);
    return end_open(control, status, out);
}

/* Reading and writing */

void control_read_job(struct job *job, struct control_read read)
{
    pipe_read(job_pipe(job), (struct pipe_read){read.request, read.size, read.reply,
                                                read.interrupted, read.offset});
}

void handle_read_answer(struct control *control, struct control_handle *handle,
                        struct control_read read)
{
    (void)control;
    if (handle->exchange.answer)
        control_read_job(handle->exchange.answer, read);
    else
        read.reply(read.request, "", 0);
}

bool handle_needs_text(struct control_handle *handle, struct control_read read)
{
    if (read.offset && handle->text.length)
        return false;
    buf_free(&handle->text);
    return true;
}

void handle_read_text(struct control_handle *handle, struct control_read read)
{
    const struct buf *text = &handle->text;
    size_t start = min_u64(read.offset, text->length);
    size_t length = min_u64(read.size, text->length - start);
    read.reply(read.request, buf_string(text) + start, text->failed ? -ENOMEM : (ssize_t)length);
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
    if (!handle->type->ioctl)
        return -ENOTTY;
    pthread_mutex_lock(&handle->lock);
    int status = handle->type->ioctl(control, handle, command, in, in_size, out, out_size);
    pthread_mutex_unlock(&handle->lock);
    return status;
}
